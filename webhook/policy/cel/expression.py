"""One expression: compiled once, and evaluated only where its cost fits the budget."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from webhook.documents import nesting
from webhook.policy.cel import cost, library, reads, syntax
from webhook.policy.cel.budgets import RECORD_BUDGET, Budget, Meter

LONGEST = 4096

# Each such map can double the size of a type, and so the time that checking types takes.
_MOST_COMPUTED_MAPS = 4

# Steps for any evaluation, for each value and each byte of the variables, and for compiling.
_LOOKUP = 4
_START = 11
_READ_VALUE = 0.6
_CONVERTED_VALUE = 2.4
_COMPILED_CHARACTER = 20
_INPUT_BYTE = 0.01

_LONGEST_KEPT_INPUT = 256

_STATUS = re.compile(r"^[A-Z_]+: (ERROR: <input>:)?| \[[A-Z_]+\]$| \(in container ''\)")
_LONGEST_REASON = 200


class CelError(Exception):
    """An expression does not compile, or cannot be evaluated for this object."""


class OverBudget(CelError):
    """An expression was not evaluated, because it could take too long."""


Variables = Callable[[str], Any]
"""Gives a variable's value, given its name."""


class Expression:
    def __init__(self, text: str, variables: tuple[str, ...], budget: Budget) -> None:
        if len(text) > LONGEST:
            raise CelError(f"is longer than {LONGEST} characters")
        self.text = text
        self._budget = budget
        environment = library.environment(variables)
        try:
            self._tree = syntax.parse(environment.compile(text, disable_check=True).serialize())
            read = reads.reads(self._tree, variables)
            self.paths = tuple(read.paths())
            """The fields that it names, each from its variable down. That is "" for a computed value."""
            self._reads = {name: inner for name, inner in read.fields.items() if name != reads.COMPUTED}
            self.variables = tuple(self._reads)
            self._refuse_if_always_costly()
            self._program = environment.compile(text)
        except RuntimeError as error:
            raise CelError(f"invalid CEL at {_reason(error)}") from None
        self.result_type: str = self._program.return_type().name().lower()
        self._rough_steps: dict[int, float] = {}
        self._last: tuple[bytes, Any] | None = None

    @staticmethod
    def recorded(text: str, variables: tuple[str, ...], meter: Meter) -> Expression:
        """Compile an expression that a request brought. Raises CelError."""
        if text not in meter.known:
            if (steps := len(text) * _COMPILED_CHARACTER) > meter.left(RECORD_BUDGET):
                raise OverBudget(f"it is too long; {_limit(RECORD_BUDGET)}")
            meter.spend(RECORD_BUDGET, steps)
            meter.known[text] = Expression(text, variables, RECORD_BUDGET)
        expression: Expression = meter.known[text]
        return expression

    def reads_of(self, name: str, value: Any) -> Any:
        """Return the part of a variable's value that the expression can see."""
        return self._reads[name].kept(value)

    def evaluate(self, variables: Variables, meter: Meter) -> Any:
        """Return a string, a number, a boolean or None. Raises CelError."""
        if meter.left(self._budget) < _START:
            raise OverBudget(f"no steps are left for it; {_limit(self._budget)}")
        data = {name: read.kept(variables(name)) for name, read in self._reads.items()}
        encoded = msgspec.json.encode(data)
        values = encoded.count(b",") + encoded.count(b"{") + encoded.count(b"[")
        # Looking at the variables has taken time, even if the expression then does not run.
        meter.spend(self._budget, _LOOKUP + values * _READ_VALUE + len(encoded) * _INPUT_BYTE)
        if (key := (self, encoded)) not in meter.known:
            self._pay(data, _START + values * _CONVERTED_VALUE, len(encoded), meter)
            # Most expressions read little, and that is often the same as for the object before.
            last = self._last
            if last is None or last[0] != encoded:
                last = encoded, self._run(data)
                self._last = last if len(encoded) <= _LONGEST_KEPT_INPUT else None
            meter.known[key] = last[1]
        return meter.known[key]

    def _run(self, data: Mapping[str, Any]) -> Any:
        try:
            nesting.check(data)
            result = self._program.eval(data=data)
            kind = result.type().name()
            if kind == "ERROR":
                raise CelError(_reason(result.value()))
            if kind not in ("BOOL", "INT", "UINT", "DOUBLE", "STRING", "NULL"):
                raise CelError("it gave no single string, number or boolean")
            return result.value()
        except RuntimeError as error:
            raise CelError(_reason(error)) from None

    def holds(self, variables: Variables, meter: Meter) -> bool:
        value = self.evaluate(variables, meter)
        if not isinstance(value, bool):
            raise CelError("it gave neither true nor false")
        return value

    def _refuse_if_always_costly(self) -> None:
        if (least := self._steps(cost.Measured([]))) > self._budget.steps:
            raise CelError(f"could take {least:,.0f} steps for any object; {_limit(self._budget)}")
        maps = (node for node in syntax.walk(self._tree) if isinstance(node, syntax.Collection))
        if sum(each.has_computed_keys for each in maps) > _MOST_COMPUTED_MAPS:
            raise CelError(f"has more than {_MOST_COMPUTED_MAPS} maps with computed keys")

    def _pay(self, data: Mapping[str, Any], steps: float, length: int, meter: Meter) -> None:
        left = meter.left(self._budget)
        own = self._rough(length.bit_length()) if steps <= left else 0.0
        # A closer bound takes about a step for each character of the expression to find.
        if own > 2 * len(self.text):
            meter.spend(self._budget, steps)
            left, steps = left - steps, 0.0
            sizes = {name: cost.Measured([value]) for name, value in data.items()}
            own = min(own, len(self.text) + cost.steps(self._tree, sizes))
        if steps + own > left:
            raise OverBudget(f"it could take {steps + own:,.0f} more steps here; {_limit(self._budget)}")
        meter.spend(self._budget, steps + own)

    def _rough(self, bits: int) -> float:
        if bits not in self._rough_steps:
            self._rough_steps[bits] = self._steps(cost.Size(2**bits, 2**bits))
        return self._rough_steps[bits]

    def _steps(self, size: cost.Size) -> float:
        return cost.steps(self._tree, dict.fromkeys(self._reads, size))


def _limit(budget: Budget) -> str:
    return f"{budget.name} may take {budget.steps:,} steps of CEL together"


def _reason(error: object) -> str:
    return _STATUS.sub("", str(error).partition("\n")[0])[:_LONGEST_REASON]
