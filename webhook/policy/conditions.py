"""CEL that gives true or false: the conditions of a `match`, and the rules of `require` and `warn`."""

from collections.abc import Mapping
from typing import Any

from webhook.policy import cel

_COMMON_VARIABLES = ("object", "namespaceObject", "request")

# The API server lets these change without calling us, so that scaling works while we are down.
_SCALE_FIELDS = ("replicas", "scaleStrategy", "suspend")


class ConditionError(Exception):
    """A condition cannot be evaluated for this object."""


def variables_of(kind: str) -> tuple[str, ...]:
    """Return the names that an expression may use in a policy for this kind."""
    return _COMMON_VARIABLES if kind == "Pod" else (*_COMMON_VARIABLES, "ray")


def compile_check(text: str, kind: str, budget: cel.Budget, *, binding: bool) -> cel.Expression:
    """Compile a condition or a rule. A binding one decides whether a limit holds. Raises CelError."""
    expression = cel.Expression(text, variables_of(kind), budget)
    if expression.result_type not in ("bool", "dyn"):
        raise cel.CelError(f"must give true or false, not {expression.result_type}")
    if binding:
        refuse_scale_fields(expression)
    return expression


def refuse_scale_fields(expression: cel.Expression) -> None:
    for path in expression.paths:
        if path[-1] in _SCALE_FIELDS and path[0] in ("object", "") and "metadata" not in path:
            raise cel.CelError(
                f"reads {path[-1]}, which can change without a call to the webhook, so this would not hold; "
                "read maxReplicas instead, or cap the whole cluster with require.totals"
            )


def holds(condition: cel.Expression, variables: Mapping[str, Any], meter: cel.Meter) -> bool:
    try:
        return condition.holds(variables, meter)
    except cel.CelError as error:
        raise ConditionError(f"condition {condition.text!r} failed: {error}") from None
