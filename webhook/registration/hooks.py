"""The hooks that a set of policies needs, made from the two that the chart ships.

The chart's hooks say where reviews go, which namespaces have opted in, and what the admin chose for failures
and timeouts. Every generated hook starts as a copy of one of them.
"""

import urllib.parse
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from webhook.documents.paths import Json
from webhook.documents.selectors import Requirement
from webhook.policy.model import Policy
from webhook.registration import cel, gang_pods, packing, pod_updates, scopes
from webhook.registration.packing import Packed
from webhook.registration.scopes import Scope
from webhook.workloads.kinds import FAMILIES, KINDS

CLUSTERS_HOOK = "clusters.raypolicy.io"
PODS_HOOK = "pods.raypolicy.io"
GENERATED_SUFFIX = ".auto.raypolicy.io"
CONDITION = "auto.raypolicy.io/in-scope"

FOLLOW_POLICIES = "raypolicy.io/follow-policies"
"""The annotation by which a configuration asks for generated hooks."""

_POD_RULES = [
    {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "resources": ["pods", "pods/resize", "pods/ephemeralcontainers"],
        "operations": ["CREATE", "UPDATE"],
        "scope": "Namespaced",
    }
]

# A policy for a parent also judges the kinds that make it.
_CARRIERS = {
    name: tuple(each.name for each, family in FAMILIES.items() if kind in family)
    for name, kind in KINDS.items()
    if kind.makes
}


@dataclass(frozen=True, slots=True)
class Needs:
    """What the API server must call us for, by purpose, beyond the chart's hook for Ray's kinds."""

    default_pods: list[Packed]
    enforced_pods: list[Packed]
    required_pods: list[Packed]
    warned_pods: list[Packed]
    required_workloads: list[Packed]
    warned_workloads: list[Packed]
    gang_workers: bool


def needs_hook(policy: Policy) -> bool:
    """Whether the policy does nothing, or not everything, until a hook has been generated for it."""
    return (
        policy.kind == "Pod" or bool(policy.require or policy.warn) or gang_pods.makes_gangs_to_tell(policy)
    )


def needs(policies: Sequence[Policy]) -> Needs:
    found: dict[str, list[Scope]] = defaultdict(list)
    for policy in policies:
        for purpose, scope in _pod_scopes(policy) if policy.kind == "Pod" else _workload_scopes(policy):
            found[purpose].append(scope)
    return Needs(
        default_pods=packing.pack(found["default_pods"]),
        enforced_pods=packing.pack(found["enforced_pods"]),
        required_pods=packing.pack(found["required_pods"]),
        warned_pods=packing.pack(found["warned_pods"]),
        required_workloads=packing.pack(found["required_workloads"]),
        warned_workloads=packing.pack(found["warned_workloads"]),
        gang_workers=any(map(gang_pods.makes_gangs_to_tell, policies)),
    )


def _pod_scopes(policy: Policy) -> Iterator[tuple[str, Scope]]:
    def on_change(changes: str) -> Scope:
        scope = scopes.of(policy, changes)
        wider = cel.all_of([scope.wider_test, cel.any_of([cel.IS_CREATE, pod_updates.ANY_CHANGE])])
        return replace(scope, wider_test=wider)

    enforces = bool(policy.enforce or policy.load_error) and not policy.audit
    if enforces:
        yield "enforced_pods", on_change(pod_updates.changes_enforced(policy))
    elif policy.defaults or policy.enforce:
        yield "default_pods", scopes.of(policy)
    if policy.require:
        purpose = "warned_pods" if policy.audit else "required_pods"
        yield purpose, on_change(pod_updates.changes_required(policy, policy.require))
    if policy.warn:
        yield "warned_pods", on_change(pod_updates.changes_required(policy, policy.warn))


def _workload_scopes(policy: Policy) -> Iterator[tuple[str, Scope]]:
    if not (policy.require or policy.warn):
        return
    kinds = _CARRIERS.get(policy.kind)
    scope = scopes.of(policy, f"request.kind.kind in {cel.literal(kinds)}" if kinds else cel.TRUE)
    yield "required_workloads" if policy.require and not policy.audit else "warned_workloads", scope


def mutating(stored: list[Json], wanted: Needs) -> list[Json]:
    """Return the hooks that the mutating configuration should have, given those that it has."""
    shipped = as_shipped(stored)
    clusters_hook, pods_hook = _templates(shipped)
    closed = pods_hook | {"failurePolicy": _closed_policy(clusters_hook, pods_hook)}

    def default_test(hook: Packed, gangs: str) -> str:
        called = cel.any_of([gangs, _for_owner(cel.with_claimed_owner, hook.test)])
        return _unless_called_anyway(called, hook, wanted.enforced_pods, cel.with_believed_owner)

    # Evaluating any CEL adds several percent to a pod's creation, so workers are looked at only once a
    # policy makes gangs that need it. That is never undone, since the gangs outlive the policy.
    conditions = (each["expression"] for hook in stored for each in hook.get("matchConditions") or ())
    workers = wanted.gang_workers or any(gang_pods.WORKER_TO_BE_TOLD in each for each in conditions)
    gangs = cel.any_of([gang_pods.CLEANUP_IN_GANG, gang_pods.WORKER_TO_BE_TOLD if workers else cel.FALSE])

    # The chart's own hook for pods serves for those, and for the policies that have no namespace selector.
    everywhere = next((each for each in wanted.default_pods if not each.namespaces), None)
    narrowed = _with_condition(pods_hook, default_test(everywhere or Packed(frozenset(), cel.FALSE), gangs))
    if everywhere is None and not pods_hook.get("objectSelector"):
        narrowed["objectSelector"] = gang_pods.RAY_PODS if workers else gang_pods.CLEANUPS

    defaults = [Packed(h.namespaces, default_test(h, cel.FALSE)) for h in wanted.default_pods if h.namespaces]
    enforced = [
        Packed(h.namespaces, _for_owner(cel.with_believed_owner, h.test)) for h in wanted.enforced_pods
    ]
    heads = [Packed(frozenset(), gang_pods.MUST_BE_TOLD)]
    return [
        *(narrowed if hook is pods_hook else hook for hook in shipped),
        *_generated("pod-defaults", pods_hook, defaults),
        *_generated("enforced-pods", closed | {"rules": _POD_RULES}, enforced),
        *_generated("gang-heads", closed | {"objectSelector": gang_pods.HEADS}, heads),
    ]


def validating(shipped_mutating: list[Json], wanted: Needs) -> list[Json]:
    """Return the hooks to add to the validating configuration."""
    clusters_hook, pods_hook = _templates(shipped_mutating)
    for_workloads, for_pods = _validating(clusters_hook), _validating(pods_hook) | {"rules": _POD_RULES}

    def believed(hook: Packed, stronger: list[Packed]) -> Packed:
        # One expression may ask the authorizer only once, so both tests go inside it.
        test = _unless_called_anyway(hook.test, hook, stronger, str)
        return Packed(hook.namespaces, _for_owner(cel.with_believed_owner, test))

    warned_workloads = [
        Packed(hook.namespaces, _unless_called_anyway(hook.test, hook, wanted.required_workloads, str))
        for hook in wanted.warned_workloads
    ]
    closed = {"failurePolicy": _closed_policy(clusters_hook, pods_hook)}
    return [
        *_generated("required-workloads", for_workloads, wanted.required_workloads),
        *_generated("warned-workloads", for_workloads | {"failurePolicy": "Ignore"}, warned_workloads),
        *_generated("required-pods", for_pods | closed, [believed(h, []) for h in wanted.required_pods]),
        *_generated(
            "warned-pods",
            for_pods | {"failurePolicy": "Ignore"},
            [believed(hook, wanted.required_pods) for hook in wanted.warned_pods],
        ),
    ]


def as_shipped(hooks: list[Json]) -> list[Json]:
    """Return a configuration's hooks without anything that was generated."""
    kept = []
    for hook in hooks:
        conditions = hook.get("matchConditions") or []
        if hook["name"].endswith(GENERATED_SUFFIX):
            continue
        if any(condition["name"] == CONDITION for condition in conditions):
            hook = {key: value for key, value in hook.items() if key != "matchConditions"}
            if others := [condition for condition in conditions if condition["name"] != CONDITION]:
                hook["matchConditions"] = others
            if hook.get("objectSelector") in (gang_pods.RAY_PODS, gang_pods.CLEANUPS):
                hook["objectSelector"] = {}
        kept.append(hook)
    return kept


def _templates(shipped: list[Json]) -> tuple[Json, Json]:
    by_name = {hook["name"]: hook for hook in shipped}
    return by_name[CLUSTERS_HOOK], by_name[PODS_HOOK]


def _closed_policy(*templates: Json) -> str:
    """Fail closed, unless the admin has chosen that nothing does."""
    return "Fail" if any(hook["failurePolicy"] == "Fail" for hook in templates) else "Ignore"


def _for_owner(bind: Callable[[str], str], test: str) -> str:
    return test if test in (cel.TRUE, cel.FALSE) else bind(test)


def _unless_called_anyway(test: str, hook: Packed, stronger: list[Packed], bind: Callable[[str], str]) -> str:
    """Spare a second call where a hook that fails closed is sure to make one."""
    certain = cel.any_of(each.test for each in stronger if each.namespaces in (frozenset(), hook.namespaces))
    return cel.all_of([test, cel.negated(_for_owner(bind, certain))])


def _generated(purpose: str, template: Json, packed: list[Packed]) -> Iterator[Json]:
    for number, hook in enumerate((each for each in packed if each.test != cel.FALSE), start=1):
        selector = template["namespaceSelector"]
        expressions = [*(selector.get("matchExpressions") or ()), *_expressions(hook.namespaces)]
        yield _with_condition(template, hook.test) | {
            "name": (purpose if number == 1 else f"{purpose}-{number}") + GENERATED_SUFFIX,
            "namespaceSelector": selector | ({"matchExpressions": expressions} if expressions else {}),
        }


def _expressions(selector: Iterable[Requirement]) -> Iterator[Json]:
    for each in sorted(selector, key=str):
        yield {"key": each.key, "operator": each.operator} | (
            {"values": sorted(each.values)} if each.values else {}
        )


def _with_condition(hook: Json, test: str) -> Json:
    conditions = [*(hook.get("matchConditions") or ()), {"name": CONDITION, "expression": test}]
    return hook | {"matchConditions": conditions}


def _validating(hook: Json) -> Json:
    """Turn a mutating hook into one that calls /validate at the same address."""
    target = dict(hook["clientConfig"])
    if "service" in target:
        target["service"] = target["service"] | {"path": "/validate"}
    else:
        target["url"] = urllib.parse.urljoin(target["url"], "validate")
    return {key: value for key, value in hook.items() if key != "reinvocationPolicy"} | {
        "clientConfig": target
    }
