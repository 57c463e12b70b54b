"""CEL expressions, with a limit on their cost. The library is imported only when a policy has one."""

from webhook.policy.cel.budgets import PLATFORM_BUDGET, TEAM_BUDGET, Budget, Meter
from webhook.policy.cel.expression import CelError, Expression, OverBudget

__all__ = ["PLATFORM_BUDGET", "TEAM_BUDGET", "Budget", "CelError", "Expression", "Meter", "OverBudget"]
