"""Checking a predict request, from REST or gRPC, against a signature and the limits."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException

from features.core.limits import MAX_LIST
from kith import requests
from kith.feed import Arrays
from kith.requests import FEED_SIGNATURES, FeedChecker, FeedRequest, checked_id, checked_k
from serving.hosting import limits


class Signature:
    """One signature's layout, read out of its proto once. Inputs are the feed's, or ids, lists of ids and `k`."""

    def __init__(self, name: str, spec: Any) -> None:
        self.name = name
        self.definition = spec
        self.takes_list = {key: len(tensor.tensor_shape.dim) > 1 for key, tensor in sorted(spec.inputs.items())}
        self.gives_lists = any(len(tensor.tensor_shape.dim) != 1 for tensor in spec.outputs.values())
        self.max_rows = limits.MAX_LIST_ROWS if self.gives_lists else limits.MAX_PAIRS


@dataclass(slots=True)
class Call:
    """A checked predict request. One for `feed` or `reasons` has `requests`, not yet padded, in place of `inputs`."""

    signature: Signature
    rows: int
    widths: tuple[int, ...]  # of each padded list, and the largest k: all that decides the shape of the answer
    by_row: bool
    inputs: Arrays = field(default_factory=dict)
    requests: list[FeedRequest] = field(default_factory=list)


def checked_call(body: dict[str, Any], signatures: dict[str, Signature], metadata: Mapping[str, Any]) -> Call:
    """Raises `HTTPException` or `BadRequest` for a body that is refused."""
    name = body.get("signature_name", "")
    checker = FeedChecker(metadata, numbers=False) if name in FEED_SIGNATURES else None
    signature = signatures.get(name or "serving_default") if isinstance(name, str) else None
    if signature is None:
        raise HTTPException(400, f"signature {reprlib.repr(name)} not found; there are {', '.join(sorted(signatures))}")
    by_row = "instances" in body
    if by_row == ("inputs" in body):
        raise HTTPException(400, "the body must have exactly one of 'instances' and 'inputs'")
    return _feed_call(body, signature, by_row, checker) if checker else _padded_call(body, signature, by_row)


def _feed_call(body: dict[str, Any], signature: Signature, by_row: bool, checker: FeedChecker) -> Call:
    if by_row:
        rows = _rows("'instances'", body["instances"], signature)
    else:
        columns = body["inputs"]
        if isinstance(columns, dict):  # too many rows are refused before any is built
            for key in sorted(columns.keys() & signature.takes_list.keys()):
                _rows(f"input '{key}'", columns[key], signature)
        rows = requests.by_row(columns)
    checked = checker.rows(rows)
    largest_k = max(request.k for request in checked)
    _check_work(len(checked) * largest_k + sum(request.size for request in checked), "rows × k + the lists' entries")
    return Call(signature, len(checked), (largest_k,), by_row, requests=checked)


def _padded_call(body: dict[str, Any], signature: Signature, by_row: bool) -> Call:
    if by_row:
        instances = _rows("'instances'", body["instances"], signature)
        for instance in instances:
            _check_keys("each instance", instance, signature)
        columns = {key: [instance[key] for instance in instances] for key in signature.takes_list}
    else:
        _check_keys("'inputs'", body["inputs"], signature)
        columns = {key: _rows(f"input '{key}'", body["inputs"][key], signature) for key in signature.takes_list}
    rows, *other_lengths = {len(column) for column in columns.values()}
    if other_lengths:
        raise HTTPException(400, "every input must have the same number of rows")

    widths = [_list_width(key, column) for key, column in columns.items() if signature.takes_list[key]]
    if "k" in columns:
        widths.append(max(map(checked_k, columns["k"])))
    _check_work(rows * sum(widths), "rows × (k + list widths)")

    call = Call(signature, rows, tuple(widths), by_row)
    for key, column in columns.items():
        if key == "k":
            call.inputs[key] = np.array(column, np.int32)
        elif signature.takes_list[key]:
            call.inputs[key] = np.array([[checked_id(key, value) for value in row] for row in column], object)
        else:
            call.inputs[key] = np.array([checked_id(key, value) for value in column], object)
    return call


def _rows(what: str, value: Any, signature: Signature) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise HTTPException(400, f"{what} must be a list with one entry a row, and at least one row")
    if len(value) > signature.max_rows:
        raise HTTPException(
            400, f"{len(value):,} rows is over the limit of {signature.max_rows:,} for {signature.name}"
        )
    return value


def _check_keys(what: str, value: Any, signature: Signature) -> None:
    if not isinstance(value, dict) or value.keys() != signature.takes_list.keys():
        expected = ", ".join(signature.takes_list)
        raise HTTPException(
            400, f"{what} must be an object with exactly the keys {expected}; got {reprlib.repr(value)}"
        )


def _list_width(key: str, column: list[Any]) -> int:
    if not all(isinstance(row, list) for row in column):
        raise HTTPException(400, f"'{key}' must be a list of ids in each row")
    width, *others = {len(row) for row in column}
    if others:
        raise HTTPException(400, f"""'{key}' must be equally long in every row; pad the shorter lists with \"\"""")
    if width > MAX_LIST:
        raise HTTPException(400, f"'{key}' has {width:,} ids, over the limit of {MAX_LIST:,}")
    return width


def _check_work(work: int, formula: str) -> None:
    if work > limits.MAX_WORK:
        raise HTTPException(400, f"{formula} is {work:,}, over the limit of {limits.MAX_WORK:,}")
