"""Dividing large files among workers, and surveying every part before any is read.

Text is cut at line breaks, any of which may lie inside a quoted cell. The part before such a cut ends in an open
quote, so its survey fails, and it is joined to its neighbours. Only cuts that end a whole row remain.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow.parquet as pq

from features.core.limits import MAX_LINE_BYTES
from features.reading.blocks import PartReader, Survey
from features.reading.containers import container
from features.reading.files import is_compressed, opened

PART_BYTES = 32 << 20
ROUNDS = 3  # of joining failed parts, before one worker takes the whole file

Surveyor = Callable[[Sequence[PartReader]], list[Survey | None]]  # None where the survey met a fault


def divide(files: Sequence[PartReader], survey: Surveyor) -> list[tuple[PartReader, Survey]]:
    """Each part with its survey, in the order of the input."""
    cuts = [_cuts(file) for file in files]
    done: dict[tuple[int, int, int], Survey | None] = {}
    for remaining in reversed(range(ROUNDS + 1)):
        spans = [(index, *span) for index, each in enumerate(cuts) for span in itertools.pairwise(each)]
        parts = {span: _part(files[span[0]], cuts[span[0]], span[1:]) for span in spans}
        new = [span for span in spans if span not in done]
        done |= zip(new, survey([parts[span] for span in new]), strict=True)
        for index, start, end in (span for span in spans if done[span] is None):
            first, *inner, last = cuts[index]
            cuts[index] = [first, *(cut for cut in inner if remaining > 1 and cut not in (start, end)), last]

    divided, lines = [], [0] * len(files)
    for span, reader in parts.items():
        found = done[span]
        assert found, "the survey of a whole file raises its fault"
        divided.append((replace(reader, part=replace(reader.part, lines_before=lines[span[0]])), found))
        lines[span[0]] += found.end
    return divided


def _part(file: PartReader, cuts: list[int], span: tuple[int, int]) -> PartReader:
    return replace(file, part=replace(file.part, span=span)) if len(cuts) > 2 else file


def _cuts(file: PartReader) -> list[int]:
    """Where parts start and end: in bytes of text, or in row groups of Parquet."""
    part = file.part
    if part.size <= PART_BYTES or is_compressed(part.path):
        return [0, part.size]
    form = container(part)
    with opened(part.path, part.name) as stream:
        if form == "Parquet":
            groups = pq.ParquetFile(stream).num_row_groups
            return [0, *range(0, groups, max(1, groups * PART_BYTES // part.size))[1:], groups]
        cuts = {0, part.size}
        divisible = form in ("text", "JSON lines") and "\n".encode(file.options.encoding) == b"\n"
        for near in range(PART_BYTES, part.size, PART_BYTES) if divisible else ():
            stream.seek(near)
            if (rest := stream.readline(MAX_LINE_BYTES)).endswith(b"\n"):
                cuts.add(near + len(rest))
        return sorted(cuts)
