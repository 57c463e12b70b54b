"""Pieces of CEL for a hook's `matchConditions`, each the API server's form of something that the engine asks.

The API server evaluates these even while we are down, and an error refuses the request. So none of them may
fail on any pod, and each reads a field that may be missing through `?`.
"""

import json
import re
from collections.abc import Iterable

from webhook.documents import paths
from webhook.documents.paths import Path
from webhook.documents.selectors import Requirement
from webhook.workloads import ownership, pods

TRUE = "true"
FALSE = "false"
IS_CREATE = "oldObject == null"

_GLOB = re.compile(r"[a-z0-9*?-]*")


def literal(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def all_of(tests: Iterable[str]) -> str:
    return _joined(tests, " && ", neutral=TRUE, decisive=FALSE)


def any_of(tests: Iterable[str]) -> str:
    return _joined(tests, " || ", neutral=FALSE, decisive=TRUE)


def _joined(tests: Iterable[str], operator: str, *, neutral: str, decisive: str) -> str:
    kept = [test for test in dict.fromkeys(tests) if test != neutral]
    if decisive in kept:
        return decisive
    return f"({operator.join(kept)})" if len(kept) > 1 else kept[0] if kept else neutral


def negated(test: str) -> str:
    return {TRUE: FALSE, FALSE: TRUE}.get(test) or f"!({test})"


def field(path: Path, variable: str = "object") -> str:
    """Write the optional value of a field of `metadata` or `spec`, or of one label or annotation."""
    section, name, *keys = path
    return f"{variable}.{section}.?{name}" + "".join(f"[?{literal(key)}]" for key in keys)


def has(path: Path) -> str:
    return f"{field(path)}.hasValue()"


def text(path: Path) -> str:
    return f'{field(path)}.orValue("")'


def meets(requirement: Requirement) -> str:
    """Write whether the object's labels meet one expression of a selector."""
    label = paths.label(requirement.key)
    test = has(label)
    if requirement.operator in ("In", "NotIn"):
        test = all_of([test, f"{text(label)} in {literal(sorted(requirement.values))}"])
    return test if requirement.operator in ("In", "Exists") else negated(test)


def in_namespaces(names: Iterable[str]) -> str:
    return f"request.namespace in {literal(sorted(names))}"


def fits_globs(patterns: Iterable[str]) -> str:
    """Write whether the namespace fits any of these globs, none of which has a `[`."""
    # A glob with any other character fits no namespace's name.
    regexes = [each.replace("?", ".").replace("*", ".*") for each in patterns if _GLOB.fullmatch(each)]
    return f"request.namespace.matches({literal('^(' + '|'.join(regexes) + ')$')})"


def _may(right: ownership.Right) -> str:
    return (
        f"authorizer.group({literal(right.group)}).resource({literal(right.resource)})"
        f".subresource({literal(right.subresource)}).namespace(request.namespace)"
        f".check({literal(right.verb)}).allowed()"
    )


CONTROLLER = (
    "(object.metadata.?ownerReferences.orValue([]).filter(r, r.?controller.orValue(false))"
    '.map(r, r.?kind.orValue("None")) + ["None"])[0]'
)
_PLACEHOLDER_ANNOTATION = paths.annotation(pods.PLACEHOLDER_ANNOTATION)
_IS_PLACEHOLDER = all_of([has(paths.label(pods.PLACEHOLDER_LABEL)), has(_PLACEHOLDER_ANNOTATION)])


def with_claimed_owner(test: str) -> str:
    """Evaluate a test of `owner` for the owner that a pod claims, as `pods.owner_kind` reads it."""
    return f'[{_IS_PLACEHOLDER} ? "RayCluster" : {CONTROLLER}].exists(owner, {test})'


def with_believed_owner(test: str) -> str:
    """Evaluate a test of `owner` for each owner that `enforce` and `require` judge a pod by.

    A check of the authorizer costs 350,000 of an expression's 1,000,000 units, so this can be used only once
    in an expression.
    """
    believed = (
        f"{has(_PLACEHOLDER_ANNOTATION)} ? {_may(ownership.SCHEDULER)} || {_may(ownership.OPERATOR)}"
        f" : !(controller in {literal(ownership.RAY_OWNERS)}) || {_may(ownership.OPERATOR)}"
    )
    claimed = 'placeholder ? "RayCluster" : controller'
    unclaimed = f'controller in {literal(ownership.RAY_OWNERS)} ? "None" : controller'
    owners = f"({believed}) ? [{claimed}] : {IS_CREATE} ? [{unclaimed}] : [{claimed}, {unclaimed}]"
    return (
        f"[{_IS_PLACEHOLDER}].exists(placeholder, [{CONTROLLER}].exists(controller,\n"
        f"({owners}).exists(owner,\n{test})))"
    )
