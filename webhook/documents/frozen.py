"""The base of the values that every request makes and reads many times over.

They are plain classes, which the compiled build turns into C structs. It cannot do that for a msgspec.Struct,
and leaves a dataclass's constructor to the interpreter. The engine's tests check that none is changed.
"""

import functools
import inspect
from typing import Any, Self


class Frozen:
    """A value with one attribute for each parameter of its constructor. It is equal only to itself.

    `copy.replace` makes a changed copy.
    """

    def __replace__(self, /, **changes: Any) -> Self:
        make: Any = type(self)
        arguments = [changes.pop(name) if name in changes else getattr(self, name) for name in _fields(make)]
        changed: Self = make(*arguments, **changes)
        return changed

    def __repr__(self) -> str:
        make: Any = type(self)
        return f"{make.__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in _fields(make))})"


@functools.cache
def _fields(make: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(make).parameters)
