"""Judges a stored object by asking the engine what today's policy would make of it."""

from collections.abc import Iterator, Sequence
from copy import replace

from webhook.audit import changes, pod_lag, recorded
from webhook.audit.findings import Category, Finding, Result, State
from webhook.audit.pod_lag import Lag
from webhook.audit.recorded import RecordedValue
from webhook.documents import patches, paths
from webhook.documents.paths import Json
from webhook.engine import Engine, Outcome, Request, messages, model
from webhook.workloads import clusters, pods
from webhook.workloads.namespaces import Namespace

_CATEGORIES: dict[str, Category] = {"denied": "violating", "audit": "audit", "warned": "warning"}


def is_active(stored: Json) -> bool:
    """Whether an object runs or still may. One that has ended or is being deleted is not audited."""
    status = stored.get("status") or {}
    ended = status.get("phase") in ("Succeeded", "Failed") or status.get("jobDeploymentStatus") in (
        "Complete",
        "Failed",
    )
    return not (ended or stored["metadata"].get("deletionTimestamp"))


def cluster_uid(pod: Json) -> str | None:
    """Return the uid of the RayCluster that a pod is a node of. Such a pod is audited with its cluster."""
    owner = clusters.owner(pod["metadata"])
    return (
        owner.get("uid")
        if owner.get("kind") == "RayCluster" and not pods.is_helper(pod["metadata"])
        else None
    )


def examine(
    engine: Engine, stored: Json, namespace: Namespace, now: float, nodes: Sequence[Json] = ()
) -> Finding:
    """Judge a RayCluster with its active pods, or a RayJob, RayService, RayCronJob or plain Pod.

    Objects need their `kind` and `apiVersion`. Whether the namespace has opted in is the caller's concern.
    """
    # We cannot tell who created a stored object, so its owner references are trusted. The exception is a
    # pod that claims to be a node: a real one would have been audited with its cluster.
    believed = stored["kind"] != "Pod" or pods.is_helper(stored["metadata"])
    return _examine(engine, Request(stored, namespace, now=now, by_operator=believed, refresh=True), nodes)


def _examine(engine: Engine, request: Request, nodes: Sequence[Json]) -> Finding:
    stored = request.object
    refreshed = engine.trace(replace(request, old=stored))
    # With no stored object to compare it to, the object is held to every requirement.
    judged = engine.validate(request)
    after = patches.apply(stored, refreshed.patch)
    differences = changes.between(stored, after)
    lifted = {each.policy: each for each in (*refreshed.exceptions, *judged.exceptions)}.values()
    verdicts = [
        *_denials_and_audits(refreshed),
        *(Result(_CATEGORIES[each.action], each.policy, each.reason) for each in judged.violations),
        *(Result("excepted", each.policy, f"exception {each.title}: {each.reason}") for each in lifted),
    ]
    exceptions = {each.title for each in lifted}

    lags = list(pod_lag.find(stored, _settled_values(stored, after, refreshed), nodes)) if nodes else []
    if nodes and any(policy.kind == "Pod" for policy in engine.policy_set.policies):
        of_pods = [_examine(engine, replace(request, object=pod), ()) for pod in nodes]
        lags += _under_pod_policies(of_pods)
        verdicts += (verdict for each in of_pods for verdict in each.verdicts)
        exceptions.update(name for each in of_pods for name in each.exceptions)

    denial = refreshed.denial or (None if judged.violations else judged.denial)
    state: State = "lagging" if lags else "current"
    if (
        denial
        or any(each.enforced for each in differences)
        or any(each.category == "violating" for each in verdicts)
    ):
        state = "violating"
    elif differences:
        state = "stale" if recorded.has_record(stored) else "unpatched"
    # Overrides are among the changes, and denials and Audit mode among the verdicts.
    others = [each for each in refreshed.findings if each.action in ("guarded", "warned", "advice")]
    return Finding(
        kind=stored["kind"],
        namespace=request.namespace.name,
        name=stored["metadata"].get("name") or "",
        state=state,
        policies=tuple(dict.fromkeys((*refreshed.policies, *judged.policies))),
        changes=differences,
        pods=changes.pod_effect(stored, after, differences),
        lags=tuple(lags),
        denial=denial,
        warnings=tuple(messages.warnings(others)) if stored["kind"] == "RayCluster" else (),
        verdicts=tuple(dict.fromkeys(verdicts)),
        exceptions=tuple(sorted(exceptions)),
    )


def _denials_and_audits(refreshed: Outcome) -> Iterator[Result]:
    grouped: dict[tuple[Category, str], list[model.Finding]] = {}
    for each in refreshed.findings:
        if each.action in ("denied", "audit"):
            grouped.setdefault((_CATEGORIES[each.action], each.policy), []).append(each)
    for (category, policy), found in grouped.items():
        for sentence in messages.public_sentences(found):
            message = sentence.removeprefix(f"policy {policy}: ").removeprefix("in Audit mode, ")
            yield Result(category, policy, message)


def _settled_values(cluster: Json, after: Json, refreshed: Outcome) -> list[RecordedValue]:
    """Return the values that a cluster's pods should have: policy's, and the author's that meet an `enforce`.

    Those that a refresh would change are left out, since new pods would not put them right.
    """
    met = (
        RecordedValue(each.path, each.value, each.policy, True, None, "")
        for each in refreshed.decisions
        if each.action == "kept" and each.enforced
    )
    values = {each.path: each for each in (*met, *recorded.values(cluster))}
    return [each for each in values.values() if paths.get(after, each.path) == each.value]


def _under_pod_policies(of_pods: Sequence[Finding]) -> Iterator[Lag]:
    behind: dict[tuple[str, str, bool], list[str]] = {}
    for finding in of_pods:
        for change in finding.changes:
            policy = change.policy or change.previous_policy or ""
            behind.setdefault((change.field, policy, change.enforced), []).append(finding.name)
    return (Lag(*key, tuple(sorted(names))) for key, names in behind.items())
