"""Judges a stored object by asking the engine what today's policy would make of it."""

import contextlib
from collections.abc import Iterator, Sequence

from webhook import records
from webhook.audit import changes, fields, pod_lag, recorded
from webhook.audit.findings import Finding, Result, State
from webhook.audit.pod_lag import Lag
from webhook.audit.recorded import RecordedValue
from webhook.documents import patches, paths
from webhook.documents.paths import Json
from webhook.engine import Engine, Outcome, Request
from webhook.workloads import clusters, pods
from webhook.workloads.namespaces import Namespace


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
    # Who made a stored object is not known, so its owner is believed.
    if stored["kind"] == "RayCluster":
        asked = paths.put(stored, paths.annotation(records.REFRESH), "audit")
        outcome = engine.trace(Request(asked, namespace, stored, by_operator=True))
    else:
        asked, outcome = stored, engine.trace(Request(stored, namespace, by_operator=True))
    after = stored if outcome.denial else patches.apply(asked, outcome.patch)
    differences = changes.between(stored, after)
    verdicts = tuple(_verdicts(outcome))
    lags = tuple(_lags(engine, stored, after, outcome, namespace, now, nodes)) if nodes else ()
    state: State = "lagging" if lags else "current"
    if (
        outcome.denial
        or any(each.enforced for each in differences)
        or any(each.category == "violating" for each in verdicts)
    ):
        state = "violating"
    elif differences:
        state = "stale" if recorded.has_record(stored) else "unpatched"
    return Finding(
        kind=stored["kind"],
        namespace=namespace.name,
        name=stored["metadata"].get("name") or "",
        state=state,
        policies=tuple(outcome.policies),
        changes=differences,
        pods=changes.pod_effect(stored, after, differences),
        lags=lags,
        denial=outcome.denial,
        warnings=tuple(outcome.warnings) if stored["kind"] == "RayCluster" else (),
        verdicts=verdicts,
        exceptions=(),
    )


def _verdicts(outcome: Outcome) -> Iterator[Result]:
    for policy, standing in outcome.results:
        if standing == "denied":
            yield Result("violating", policy, outcome.denial or "")
    for each in outcome.decisions:
        if each.action == "audit":
            yield Result("audit", each.policy, f"{each.field}: {each.reason or 'would be set'}")


def _lags(
    engine: Engine,
    cluster: Json,
    after: Json,
    outcome: Outcome,
    namespace: Namespace,
    now: float,
    nodes: Sequence[Json],
) -> Iterator[Lag]:
    values = {each.path: each for each in (*_met_by_author(cluster, outcome), *recorded.values(cluster))}
    # A value that a refresh would change is reported as that, and new pods would not put it right.
    settled = [each for each in values.values() if paths.get(after, each.path) == each.value]
    yield from pod_lag.find(cluster, settled, nodes)
    if any(policy.kind == "Pod" for policy in engine.policy_set.policies):
        behind: dict[tuple[str, str, bool], list[str]] = {}
        for pod in nodes:
            finding = examine(engine, pod, namespace, now)
            for change in finding.changes:
                policy = change.policy or change.previous_policy or ""
                behind.setdefault((change.field, policy, change.enforced), []).append(finding.name)
        yield from (Lag(*key, tuple(sorted(names))) for key, names in behind.items())


def _met_by_author(cluster: Json, outcome: Outcome) -> Iterator[RecordedValue]:
    """Yield the author's values that satisfy an `enforce`, which no record names."""
    for each in outcome.decisions:
        if each.action == "kept" and each.enforced:
            with contextlib.suppress(fields.FieldError):
                path, value = fields.lookup(cluster, each.field)
                if path[1:2] == ("workerGroupSpecs",):
                    path = (
                        "spec",
                        *recorded.group_path(paths.get(cluster, (*path[:3], "groupName"))),
                        *path[3:],
                    )
                if value is not None:
                    yield RecordedValue(path, value, each.policy, True, None, "")
