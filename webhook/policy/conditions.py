"""CEL that gives true or false: the conditions of a `match`, and the rules of `require` and `warn`."""

from webhook.policy import cel, validation

_COMMON_VARIABLES = ("object", "namespaceObject", "request")
_GROUP_FIELDS = (
    "name",
    "minReplicas",
    "maxReplicas",
    "hosts",
    "containers",
    "rayStartParams",
    "nodeSelector",
    "resources",
)
_FIELDS = {
    ("ray",): ("version", "autoscaling", "head", "workers", "groups", "min", "max"),
    **dict.fromkeys((("group",), ("ray", "head"), ("ray", "workers"), ("ray", "groups")), _GROUP_FIELDS),
}

# The API server lets these change without calling us, so that scaling works while we are down.
_SCALE_FIELDS = ("replicas", "scaleStrategy", "suspend")


class ConditionError(Exception):
    """A condition cannot be evaluated for this object."""


def variables_of(kind: str) -> tuple[str, ...]:
    """Return the names that an expression may use in a policy for this kind."""
    return _COMMON_VARIABLES if kind == "Pod" else (*_COMMON_VARIABLES, "ray")


def compile_check(text: str, kind: str, budget: cel.Budget, *, binding: bool) -> cel.Expression:
    """Compile a condition or a rule. A binding one decides whether a limit holds. Raises CelError."""
    expression = compile_expression(text, variables_of(kind), budget, binding=binding)
    if expression.result_type not in ("bool", "dyn"):
        raise cel.CelError(f"must give true or false, not {expression.result_type}")
    return expression


def compile_expression(
    text: str, variables: tuple[str, ...], budget: cel.Budget, *, binding: bool
) -> cel.Expression:
    """Compile an expression, and check the names of the fields that it reads. Raises CelError."""
    expression = cel.Expression(text, variables, budget)
    for *holder, name in expression.paths:
        if binding and name in _SCALE_FIELDS and holder[0] != "request" and "metadata" not in holder:
            raise cel.CelError(
                f"reads {name}, which can change without a call to the webhook, so this would not hold; "
                "read maxReplicas instead, or cap the whole cluster with require.totals"
            )
        if name not in (known := _FIELDS.get(tuple(holder), (name,))):
            advice = validation.suggestion(name, known) or f"; it has {', '.join(known)}"
            raise cel.CelError(f"{'.'.join(holder)} has no field {name}{advice}")
    return expression
