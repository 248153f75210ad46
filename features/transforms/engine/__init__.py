"""How blocks are hashed, cut into shards, stored between stages and run through Beam."""

from features.transforms.engine.quiet import quiet

with quiet():
    import apache_beam  # noqa: F401  (it warns of cloud libraries that are not installed)
