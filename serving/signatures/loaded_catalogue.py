"""The catalogue inside the graph: variables and lookups of any size, which are filled from its file on loading."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from models.catalogue.catalogue import Catalogue
from models.framework import tf
from serving.catalogue_file import arrays_of

ELIGIBLE_UNKNOWN = -1  # the number of an id that `rank` may return, though nothing else is known of it


class LoadedCatalogue(tf.Module):
    """Variables in the form of a `Catalogue`, and lookups of its items and of its columns' words.

    Args:
        catalogue: It gives the arrays' types and ranks alone. The variables are saved empty.
        file: What `write_catalogue` wrote. It is copied into the export.
    """

    def __init__(self, catalogue: Catalogue, file: Path) -> None:
        super().__init__()
        self.file = tf.saved_model.Asset(str(file))
        self.arrays = {name: _empty_variable(array) for name, array in arrays_of(catalogue)}
        self.items = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)
        self.words = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -1)
        self.loader = _OnLoading(self._fill)

    def record(self, catalogue: Catalogue) -> Catalogue:
        """The variables, in the form of `catalogue`."""
        return tf.nest.pack_sequence_as(catalogue, [self.arrays[name] for name, _ in arrays_of(catalogue)])

    def _fill(self) -> None:
        lists = tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True)
        found = tf.io.parse_single_example(tf.io.read_file(self.file), dict.fromkeys(self.arrays, lists))
        for name, variable in self.arrays.items():
            values = found[name]
            if variable.dtype != tf.string:
                values = tf.reshape(tf.io.decode_raw(values[1], variable.dtype), tf.io.decode_raw(values[0], tf.int64))
            variable.assign(values)
        ids, unknown = found["ids"], found["eligible_unknown"]
        self.items.insert(ids, tf.range(tf.size(ids)))
        self.items.insert(unknown, tf.fill(tf.shape(unknown), ELIGIBLE_UNKNOWN))
        self.words.insert(found["columns.words"], tf.range(tf.size(found["columns.words"])))


class _OnLoading(tf.saved_model.experimental.TrackableResource):
    """Every loader initialises an export's resources once it has restored the variables, as for a vocabulary file."""

    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self._action = action

    def _create_resource(self) -> tf.Tensor:
        return tf.raw_ops.VarHandleOp(dtype=tf.bool, shape=[], shared_name="on_loading")

    def _initialize(self) -> None:
        self._action()


def _empty_variable(array: Any) -> tf.Variable:
    dtype = tf.string if array.dtype == object else tf.as_dtype(array.dtype)
    return tf.Variable(tf.zeros([0] * array.ndim, dtype), trainable=False, shape=[None] * array.ndim)
