"""The limit on how deep a value that we walk may be.

The JSON decoder takes tens of thousands of levels, and measuring every request would slow them all. So the
few functions that follow a value down check it themselves. They raise RecursionError, as the decoder does.
"""

from typing import Any, Final

DEEPEST: Final = 100


def check_depth(depth: int) -> None:
    if depth > DEEPEST:
        raise RecursionError(f"a value is nested more than {DEEPEST} levels deep")


def check(value: Any) -> None:
    level: list[Any] = [value] if type(value) is dict or type(value) is list else []
    depth = 0
    while level:
        depth += 1
        check_depth(depth)
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) is dict or type(inner) is list
        ]
