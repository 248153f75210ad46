"""Results that are kept as long as the view or the problem that they were computed from."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

Source = TypeVar("Source")
Result = TypeVar("Result")


def once_for_each(function: Callable[[Source], Result]) -> Callable[[Source], Result]:
    """`functools.cache` would keep every argument, and so its data, alive for good."""
    results: WeakKeyDictionary[Source, Result] = WeakKeyDictionary()

    @wraps(function)
    def cached(source: Source) -> Result:
        if source not in results:
            results[source] = function(source)
        return results[source]

    return cached
