"""How much CEL one request may run. A step is about a microsecond of CPU, at worst."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Budget:
    """The steps that some policies share. No policy can use up another budget than its own."""

    name: str
    steps: int

    @property
    def advisory(self) -> Budget:
        """The budget for `warn` and Audit mode, which must never be the cause of a denial."""
        return Budget(f"{self.name} that only report", self.steps // 2)


PLATFORM_BUDGET = Budget("the platform's policies", 100_000)
TEAM_BUDGET = Budget("a team's policies", 10_000)
RECORD_BUDGET = Budget("the expressions in an object's record", 50_000)
"""Anyone can write a record, so compiling its expressions is paid for too."""

MOST_SIZED = 2000
"""The groups and containers that `ray` may describe. Sizing pods is not counted in steps."""


class Meter:
    """What has been spent on one object."""

    def __init__(self) -> None:
        self._spent: dict[str, float] = {}
        self.known: dict[object, Any] = {}
        """What has been worked out for this object. Groups are often alike, and a merge may be repeated."""

    def left(self, budget: Budget) -> float:
        return budget.steps - self._spent.get(budget.name, 0)

    def spend(self, budget: Budget, steps: float) -> None:
        self._spent[budget.name] = self._spent.get(budget.name, 0) + steps
