"""The Beam transforms, from events and links to prepared data. Importing this package does not import Beam."""

from collections.abc import Sequence
from typing import Any

from features.storage import Place
from features.transforms.settings import DataSettings, GraphChoice

__all__ = ["DataSettings", "GraphChoice", "rebuild"]


def rebuild(
    source: Place,
    output: Place,
    graph: GraphChoice = "real",
    seed: int = 0,
    *,
    beam_options: Sequence[str] = (),
    **changed_settings: Any,
) -> dict[str, Any]:
    """Run the transforms again on the events, items and links stored in `source`, and return the new manifest.

    Users, items and events stay, and so do the splits unless `split`, `shares` or `split_seed` changes.

    Args:
        graph: the stored links, no links, or a shuffle in which every user keeps their numbers of links.
        seed: seeds the shuffle.
        changed_settings: fields of `DataSettings`.
    """
    from features.transforms.rebuilding import rebuild_from

    return rebuild_from(source, output, graph, seed, beam_options, changed_settings)
