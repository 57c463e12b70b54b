"""The engine's one cache. It holds what is compiled from policies and records, and never an answer."""

from collections.abc import Callable
from typing import Any, Final

BUDGET: Final = 8 * 1024 * 1024
_ENTRY_SIZE: Final = 2048


class Weighed:
    """A cached value that may be large. Others count as 2 KiB."""

    size: int
    """An estimate, from above, of the bytes that it keeps alive."""


class Cache:
    """Keeps two generations, each within half of the budget. What a whole generation did not use is freed."""

    def __init__(self, budget: int = BUDGET) -> None:
        self._half = budget // 2
        self._young: dict[Any, Any] = {}
        self._old: dict[Any, Any] = {}
        self._size = 0

    def get[T, *Arguments](self, make: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Return `make(*arguments)`, which must depend on nothing else."""
        return self.call(make, arguments)

    def call[T](self, make: Callable[..., T], arguments: Any) -> T:
        """Do as `get` does, for a caller that has the arguments in a tuple already."""
        key: Any = (make, arguments)
        value: T = self._young.get(key, self)
        if value is not self:
            return value
        value = self._old.pop(key) if key in self._old else make(*arguments)
        size = _ENTRY_SIZE + (value.size if isinstance(value, Weighed) else 0)
        if size <= self._half:
            if self._size + size > self._half:
                self._young, self._old, self._size = {}, self._young, 0
            self._young[key] = value
            self._size += size
        return value
