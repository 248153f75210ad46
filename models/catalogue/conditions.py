"""`where`: reading conditions such as `price<=40`, each as a run of the items that meet it."""

from collections.abc import Callable
from typing import NamedTuple

from models.catalogue.columns import CODES, ColumnIndex
from models.framework import tf
from models.layers.checks import refuse

PADDING, EQUAL, UNEQUAL, COMPARED = range(4)
FORM = r"(?s)^\s*([^=!<>]*[^=!<>\s])\s*(!=|<=|>=|=|<|>)\s*(\S.*?)\s*$"
NUMBER = r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d{1,2})?"
TRUE, FALSE = r"(?i)true|t|yes|y|1", r"(?i)false|f|no|n|0"


class Shelves(NamedTuple):
    """Each `[B, W]` int32: a row's conditions, each as a run of the index's `items`."""

    kind: tf.Tensor
    column: tf.Tensor
    start: tf.Tensor
    end: tf.Tensor


def read_conditions(index: ColumnIndex, word_codes: Callable[[tf.Tensor], tf.Tensor], where: tf.Tensor) -> Shelves:
    """From the texts `where [B, W]`, padded with "". `word_codes` gives -1 for a word that no item has."""
    cells = tf.where(where != "")
    texts, each = tf.unique(tf.gather_nd(where, cells))
    found = tf.gather(tf.stack(_read(index, word_codes, texts), 1), each)
    return Shelves(*tf.unstack(tf.scatter_nd(cells, found, tf.concat([tf.shape(where, tf.int64), [4]], 0)), 4, 2))


def _read(index: ColumnIndex, word_codes: Callable[[tf.Tensor], tf.Tensor], texts: tf.Tensor) -> Shelves:
    name, sign, value = (tf.strings.regex_replace(texts, FORM, rf"\{part}") for part in (1, 2, 3))
    names, matches = index.names, tf.strings.regex_full_match
    # A name in its own letter case beats the same in another.
    fits = tf.cast(tf.strings.lower(name, "utf-8")[:, None] == tf.strings.lower(names, "utf-8"), tf.int32)
    fits = tf.pad(fits + tf.cast(name[:, None] == names, tf.int32), [[0, 0], [0, 1]])
    column = tf.argmax(fits, 1)
    kind = tf.gather(tf.concat([index.types, [""]], 0), column)
    numeric, flag, equality, word = kind == "number", kind == "boolean", matches(sign, "!?="), word_codes(value)
    is_number, true = matches(value, NUMBER), matches(value, TRUE)

    malformed = ~matches(texts, FORM) | (matches(value, "(?s)[=<>].*") & (word < 0))
    columns = tf.strings.join(["the item table has ", tf.strings.reduce_join(names, separator=", ")])
    columns = tf.where(tf.size(names) > 0, columns, "the model has no item columns; see `preprocess --item-table`")
    faults = [
        (malformed, "is malformed; write a column, one of = != < <= > >=, and a value, as in price<=40"),
        (tf.reduce_max(fits, 1) == 0, tf.strings.join(["names the unknown column '", name, "'; ", columns])),
        (~numeric & ~equality, "compares a column that does not hold numbers; use = or !="),
        (numeric & ~is_number, "needs a number, such as 39.90"),
        (flag & ~true & ~matches(value, FALSE), "needs true or false"),
    ]
    causes = tf.fill(tf.shape(texts), "")
    for faulty, cause in reversed(faults):
        causes = tf.where(faulty, cause, causes)
    with refuse(causes != "", tf.strings.join(["the condition '", texts, "' in `where` ", causes])):
        number = tf.strings.to_number(tf.where(is_number, value, "0"), tf.float64)

    word = tf.cast(tf.where(flag, tf.cast(true, tf.int32), word), tf.int64)
    below, up_to = (tf.searchsorted(index.numbers, number, side, tf.int64) for side in ("left", "right"))
    below, up_to = tf.where(numeric, below, tf.maximum(word, 0)), tf.where(numeric, up_to, word + 1)
    least, most = tf.zeros_like(below), tf.zeros_like(below) + CODES
    low = tf.where(sign == ">", up_to, tf.where(matches(sign, "<=?"), least, below))
    high = tf.where(sign == "<", below, tf.where(matches(sign, ">=?"), most, up_to))
    start, end = (tf.gather(index.starts, tf.searchsorted(index.keys, column * CODES + code)) for code in (low, high))
    kinds = tf.where(equality, tf.where(sign == "=", EQUAL, UNEQUAL), COMPARED)
    return Shelves(kinds, tf.cast(column, tf.int32), start, end)
