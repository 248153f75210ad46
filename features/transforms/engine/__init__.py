"""How blocks are hashed, cut into shards, stored between stages and run through Beam."""

from features.transforms.engine.quiet import hide_noise

hide_noise()  # before Beam is imported
