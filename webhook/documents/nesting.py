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
    level, depth = [value], 0
    while level := [each for each in level if isinstance(each, dict | list)]:
        check_depth(depth := depth + 1)
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
