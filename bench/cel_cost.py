"""Compares the bound on CEL's cost with the CPU time that expressions take at their largest allowed input."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from bench import tables
from webhook.policy import cel

_Grow = Callable[[int], Any]


def _numbers(count: int) -> list[int]:
    return list(range(count))


def _zeros(count: int) -> list[int]:
    return [0] * count


def _names(count: int) -> list[dict[str, str]]:
    return [{"name": f"container-{index}"} for index in range(count)]


def _text(count: int) -> str:
    return "a" * count


def _accented(count: int) -> str:
    return "é" * count


def _both(count: int) -> dict[str, Any]:
    return {"items": _zeros(min(count, 9000)), "text": _text(count * 10)}


CASES: list[tuple[str, _Grow]] = [
    ("object == object", _zeros),
    ("object == object", _names),
    ("object.all(c, c.name != '')", _names),
    ("object.all(a, object.all(b, a + b >= 0))", _numbers),
    ("object.all(a, a in object)", _numbers),
    ("object.all(a, object == object)", _zeros),
    ("object.map(a, a).sum() >= 0", _zeros),
    ("object.filter(c, c.name != '').size() > 0", _names),
    ("object.all(a, (object + object).size() > 0)", _zeros),
    ("object.all(a, object.sum() >= 0)", _zeros),
    ("object.all(a, quantity(a) >= 0.0)", _numbers),
    ("object.distinct().size() > 0", _names),
    ("object.all(a, object.sort().size() > 0)", _numbers),
    ("object.all(a, [object, object].flatten().size() > 0)", _zeros),
    ("object.all(a, '%.1000f'.format([1e308]) != '')", _zeros),
    ("object.all(a, {'a': a, 'b': [a, a]}.b[0] == 0)", _zeros),
    ("object.all(a, a.missing == 0 || true)", _zeros),
    ("object.all(a, !'abc'.matches('^[a-z]{5,40}$'))", _zeros),
    ("object.all(a, !'abc'.matches('\\\\pL{20}'))", _zeros),
    ("object.all(a, timestamp(0).getHours('Europe/Paris') >= 0)", _zeros),
    ("object.all(a, lists.range(size(object)).size() > 0)", _zeros),
    ("object.items.all(a, size(object.text) > 0)", _both),
    ("object.items.all(a, object.text.upperAscii() != '')", _both),
    ("object.items.all(a, object.text.split('').size() > 0)", _both),
    ("object.items.all(a, object.text.indexOf('b') < 0)", _both),
    ("object.replace('a', object).size() > 0", _text),
    ("object.lastIndexOf(object.substring(size(object) / 2) + 'b') < 0", _accented),
    ("!object.matches('(a|b)*a(a|b){20}c')", _text),
]


def largest(expression: cel.Expression, grow: _Grow) -> tuple[int, float, float]:
    """Return nearly the largest size that the budget allows, its steps, and its CPU time in seconds."""
    found, size = (0, 0.0, 0.0), 1
    while size < 10**7:
        variables, meter = {"object": grow(size)}, cel.Meter()
        started = time.process_time()
        try:
            expression.evaluate(variables.get, meter)
        except cel.CelError:
            break
        seconds = time.process_time() - started
        found = size, cel.PLATFORM_BUDGET.steps - meter.left(cel.PLATFORM_BUDGET), seconds
        size += size // 4 + 1
    return found


def _rows() -> Iterator[tuple[str, ...]]:
    for text, grow in CASES:
        size, steps, seconds = largest(cel.Expression(text, ("object",), cel.PLATFORM_BUDGET), grow)
        shown = text.replace("|", "\\|")
        yield f"`{shown}`", f"{size:,}", f"{steps:,.0f}", f"{seconds * 1e3:.1f} ms"


def run() -> None:
    tables.show("CEL at its limit", ("Expression", "Largest size", "Steps", "CPU"), _rows())
