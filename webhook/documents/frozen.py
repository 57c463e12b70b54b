"""The base of the values that every request makes and reads many times over.

They are plain classes, which the compiled build turns into C structs. It cannot do that for a msgspec.Struct,
and leaves a dataclass's constructor to the interpreter. The engine's tests check that none is changed.
"""

from typing import Any, Self


class Frozen:
    """A value with one attribute for each parameter of its constructor. It is equal only to itself.

    `copy.replace` makes a changed copy.
    """

    def __replace__(self, /, **changes: Any) -> Self:
        return type(self)(**_attributes(self) | changes)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in _attributes(self).items())
        return f"{type(self).__name__}({shown})"


def _attributes(value: Any) -> dict[str, Any]:
    # A compiled class has no __dict__ for `vars` to give.
    found: dict[str, Any] = value.__getstate__()
    return found
