"""Do two files spell the same ids alike? A tool that retyped one of them may have dropped zeros or changed case."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from features.core.errors import KithError

SAMPLED = 500


def sample(ids: pa.Array) -> list[str]:
    """The ids with the lowest keys, so that any two columns sample the same ids."""
    ids = pc.unique(ids)
    return ids.take(pc.bottom_k_unstable(_keys(ids), SAMPLED)).to_pylist() if len(ids) else []


def check_alike(ours: Iterable[str], our_name: str, theirs: Iterable[str], their_name: str) -> None:
    """Refuse if more of their ids match ours only when retyped than match exactly though they could have been."""
    ours, theirs = set(ours), sorted(set(theirs))
    spelled = dict(zip(_keys(pa.array(sorted(ours), pa.string())).to_pylist(), sorted(ours), strict=True))
    keyed = list(zip(theirs, _keys(pa.array(theirs, pa.string())).to_pylist(), strict=True))
    retyped = [(each, spelled[key]) for each, key in keyed if key in spelled and each not in ours]
    if len(retyped) > sum(each in ours and each != key for each, key in keyed):
        raise KithError(
            f"{their_name} has ids such as {retyped[0][0]!r} where {our_name} has {retyped[0][1]!r}. Ids are compared "
            "as text, and a tool may have retyped one column; export both with their ids as text"
        )


def _keys(ids: pa.Array) -> pa.Array:
    bare = pc.replace_substring_regex(pc.ascii_lower(ids), r"""^b'|^['"{]|['"}]$|\.0+$|,""", "")
    return pc.utf8_ltrim(bare, "0")
