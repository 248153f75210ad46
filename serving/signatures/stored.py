"""Tables that become variables when a traced function first reads them, so that an export holds no others."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from models.framework import tf


class Store:
    """The variables made so far. A table that several records hold is stored once."""

    def __init__(self) -> None:
        self._variables: dict[int, tuple[Any, tf.Variable]] = {}  # the table is kept so that its id stays its own

    @property
    def variables(self) -> list[tf.Variable]:
        return [variable for _, variable in self._variables.values()]

    def free(self) -> None:
        """Empty the variables. TensorFlow never frees a graph that has a custom gradient, nor what that reads."""
        for variable in self.variables:
            tf.raw_ops.AssignVariableOp(resource=variable.handle, value=tf.zeros([0], variable.dtype))
        self._variables.clear()

    def read(self, value: Any) -> Any:
        """A table as a tensor, or a record or container of tables as a stand-in that reads its members in this way."""
        if isinstance(value, dict):
            return {name: self.read(member) for name, member in value.items()}
        if isinstance(value, tuple):
            return _StoredRecord(self, value) if value else value
        if isinstance(value, tf.Variable):
            return tf.convert_to_tensor(value)
        if id(value) not in self._variables:
            # A function is traced a second time if its own thread made a variable during the first.
            with ThreadPoolExecutor(1) as other:
                self._variables[id(value)] = value, other.submit(tf.Variable, value, trainable=False).result()
        # Once a variable is gathered from directly, TensorFlow copies it for every whole read.
        return tf.convert_to_tensor(self._variables[id(value)][1])


class _StoredRecord:
    def __init__(self, store: Store, record: tuple[Any, ...]) -> None:
        self._store, self._record = store, record

    def __getattr__(self, name: str) -> Any:
        return self._store.read(getattr(self._record, name))

    def __getitem__(self, position: int) -> Any:
        return self._store.read(self._record[position])
