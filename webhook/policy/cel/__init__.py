"""CEL expressions, with a limit on their cost. The library is imported only when a policy has one."""

from webhook.policy.cel.budgets import MOST_SIZED, PLATFORM_BUDGET, TEAM_BUDGET, Budget, Meter
from webhook.policy.cel.expression import CelError, Expression, OverBudget
from webhook.policy.cel.reads import Lazy

__all__ = [
    "MOST_SIZED",
    "PLATFORM_BUDGET",
    "TEAM_BUDGET",
    "Budget",
    "CelError",
    "Expression",
    "Lazy",
    "Meter",
    "OverBudget",
]
