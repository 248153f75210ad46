"""Sums over many examples or edges, a slice at a time: memory stays bounded, and a slice stays in a CPU's cache."""

import math
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

from features.core.graph import Graph
from models.framework import tf
from models.tracing import traced


class SliceSizes(NamedTuple):
    examples: int  # of a training batch
    values: int  # edges times their width


# A GPU has no cache to fit, and needs far more work in each kernel to be busy.
SLICE_SIZES = {"CPU": SliceSizes(2048, 1 << 17), "GPU": SliceSizes(16_384, 1 << 24)}
FEWEST_SLICES = 32  # a loop takes longer to compile than it saves on fewer
EAGER_VALUES = 1 << 24  # in one eager op

Terms = Mapping[Any, tf.Tensor | tf.IndexedSlices | None]


def slice_sizes() -> SliceSizes:
    return SLICE_SIZES["GPU" if tf.config.get_visible_devices("GPU") else "CPU"]


def node_count(graph: Graph) -> int | tf.Tensor:
    """A plain number wherever the shape is fixed, as in a compiled step."""
    return tf.size(graph.count) if graph.count.shape[0] is None else graph.count.shape[0]


def summed(terms: Callable[..., Terms], shapes: Mapping[Any, Any], size: int, most: int) -> dict[Any, tf.Tensor]:
    """Add up `terms(slice number, positions, present)` over `size` positions, `most` at a time. Nones are dropped.

    The last slice is filled up with positions whose `present` is 0.
    """
    slices = math.ceil(size / most)
    length = math.ceil(size / slices)

    def one(index: tf.Tensor) -> Terms:
        positions = index * length + tf.range(length)
        found = terms(index, tf.minimum(positions, size - 1), tf.cast(positions < size, tf.float32))
        return {name: term for name, term in found.items() if term is not None}

    if slices == 1:
        return {name: tf.convert_to_tensor(term) for name, term in one(tf.constant(0)).items()}
    concrete = traced(one).get_concrete_function(tf.TensorSpec([], tf.int32))

    def add(index: tf.Tensor, totals: dict[Any, tf.Tensor]) -> Any:
        return index + 1, tf.nest.map_structure(_added, totals, concrete(index))

    zeros = {name: tf.zeros(shapes[name]) for name in concrete.structured_outputs}
    return tf.while_loop(lambda index, _: index < slices, add, (0, zeros))[1]


def spans(graph: Graph, width: int) -> list[Callable[[tf.Tensor], tf.Tensor]]:
    """Functions that each take a run of a graph's edges. Eager ops cost more each, and compiled ones need no cuts."""
    if not tf.executing_eagerly():
        return [lambda column: column]
    edges, length = graph.owner.shape[0], max(EAGER_VALUES // width, 1)
    return [itemgetter(slice(start, start + length)) for start in range(0, edges, length)]


def sum_over_edges(graph: Graph, term: Callable[..., tf.Tensor], width: int, *tables: tf.Tensor) -> tf.Tensor:
    """`[N, width]`: each node's sum of `term(pick, *tables)`, where `pick` takes a slice's rows of any `[E, ...]`.

    The gradient reaches `tables` alone. It computes each slice again, so nothing of an edge's width is kept.
    """
    edges, nodes, most = graph.owner.shape[0], node_count(graph), max(slice_sizes().values // width, 1)
    if tf.executing_eagerly() or edges is None or edges < FEWEST_SLICES * most:
        return sum(
            tf.math.unsorted_segment_sum(term(pick, *tables), pick(graph.owner), nodes) for pick in spans(graph, width)
        )

    @tf.custom_gradient
    def sums(*tables: tf.Tensor) -> tuple[tf.Tensor, Any]:
        def values(positions: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
            return term(lambda column: tf.gather(column, positions), *tables) * present[:, None]

        def forward(_: tf.Tensor, positions: tf.Tensor, present: tf.Tensor) -> Terms:
            owners = tf.gather(graph.owner, positions)
            return {0: tf.IndexedSlices(values(positions, present), owners)}

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor | None]:
            whole = tf.convert_to_tensor(upstream)

            def backward(_: tf.Tensor, positions: tf.Tensor, present: tf.Tensor) -> Terms:
                with tf.GradientTape() as tape:
                    tape.watch(tables)
                    found = values(positions, present)
                return dict(
                    enumerate(tape.gradient(found, tables, tf.gather(whole, tf.gather(graph.owner, positions))))
                )

            totals = summed(backward, dict(enumerate(table.shape for table in tables)), edges, most)
            return [totals.get(position) for position in range(len(tables))]

        return summed(forward, {0: (nodes, width)}, edges, most)[0], gradient

    return sums(*tables)


def _added(total: tf.Tensor, term: tf.Tensor | tf.IndexedSlices) -> tf.Tensor:
    if isinstance(term, tf.IndexedSlices):  # a slice touches few rows of a table
        return tf.tensor_scatter_nd_add(total, term.indices[:, None], term.values)
    return total + term
