"""The CEL library's environment: its extensions, and our own functions."""

import functools
import importlib
from typing import Any

from webhook.documents import quantities

_EXTENSIONS = ("Strings", "Optional", "Lists", "Math", "Bindings")


@functools.cache
def environment(variables: tuple[str, ...]) -> Any:
    cel = importlib.import_module("cel_expr_python.cel")
    extensions = [
        getattr(importlib.import_module(f"cel_expr_python.ext.ext_{name.lower()}"), f"Ext{name}")()
        for name in _EXTENSIONS
    ]
    types = cel.Type
    # A quantity in a manifest is a string or a number.
    quantity = [
        cel.Overload(f"quantity_{each.name()}", types.DOUBLE, [each], impl=_quantity)
        for each in (types.STRING, types.INT, types.DOUBLE)
    ]
    total = cel.Overload("list_sum", types.DYN, [types.LIST], is_member=True, impl=_sum)
    return cel.NewEnv(
        variables=dict.fromkeys(variables, types.DYN),
        extensions=extensions,
        functions=[cel.FunctionDecl("quantity", quantity), cel.FunctionDecl("sum", [total])],
    )


# The library turns an exception in these into the expression's error.


def _quantity(text: str | float) -> float:
    amount = quantities.parse(text)
    if amount is None:
        raise ValueError("quantity() takes a quantity such as 500m or 4Gi")
    return float(amount)


def _sum(numbers: list[Any]) -> Any:
    if not all(type(each) in (int, float) for each in numbers):
        raise ValueError("sum() takes a list of numbers")
    return sum(numbers)
