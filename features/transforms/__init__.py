"""The Beam transforms, from rows and links to prepared data. Importing this package does not import Beam."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from features.transforms.settings import DataSettings

__all__ = ["DataSettings", "Graph", "rebuild"]

Graph = Literal["real", "none", "shuffled"]


def rebuild(
    source: Path | str,
    output: Path | str,
    graph: Graph = "real",
    seed: int = 0,
    *,
    beam_options: Sequence[str] = (),
    **changed_settings: Any,
) -> dict[str, Any]:
    """Run the transforms again on the rows and links stored in `source`, and return the new manifest.

    Users and rows stay, and so do the splits unless `split`, `shares` or `split_seed` changes.

    Args:
        graph: the stored links, no links, or a shuffle in which every user keeps their numbers of links.
        seed: seeds the shuffle.
        changed_settings: fields of `DataSettings`.
    """
    from features.transforms.rebuilding import rebuild_from

    return rebuild_from(Path(source), Path(output), graph, seed, beam_options, changed_settings)
