"""Results that are kept as long as the view or the problem that they were computed from."""

from collections.abc import Callable
from functools import wraps
from weakref import WeakKeyDictionary


def once_for_each[Source, Result](function: Callable[[Source], Result]) -> Callable[[Source], Result]:
    """`functools.cache` would keep every argument, and so its data, alive for good."""
    results: WeakKeyDictionary[Source, Result] = WeakKeyDictionary()

    @wraps(function)
    def cached(source: Source) -> Result:
        if source not in results:
            results[source] = function(source)
        return results[source]

    return cached
