"""Whether admission works right now, and which policies the replicas serve."""

from collections.abc import Sequence

from webhook import records
from webhook.cluster import client, discovery, replica_reports
from webhook.cluster.replica_reports import ReplicaReport
from webhook.documents.paths import Json
from webhook.tools.checks import Answer

_ROLES = "rbac.authorization.k8s.io/v1/clusterroles"


async def admission(connection: client.Client, namespace: str | None) -> Answer:
    """Create a cluster in a dry run. It has the refresh annotation, which only the webhook takes off."""
    if namespace is None:
        return "unknown", "a dry run needs a namespace that has opted in"
    container = {"name": "ray", "image": "rayproject/ray"}
    probe = {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": {"generateName": "raypolicy-status-", "annotations": {records.REFRESH: "status"}},
        "spec": {"headGroupSpec": {"rayStartParams": {}, "template": {"spec": {"containers": [container]}}}},
    }
    try:
        answer = await connection.submit(
            "POST", client.path(discovery.CLUSTERS, namespace), probe, dry_run=True
        )
    except client.ApiError as error:
        if error.denial:
            return "ok", f"a dry run in {namespace} was answered, and policy denied it"
        if error.status == 0 or error.status == 401:
            raise
        # A refusal by RBAC, a quota or another webhook says nothing about ours.
        return "failed" if error.status >= 500 else "unknown", str(error)
    if records.text_of(answer.object, records.REFRESH) is not None:
        return "failed", f"a dry run in {namespace} went through without policy"
    return "ok", f"a dry run in {namespace} was answered"


def replicas(reports: Sequence[ReplicaReport], namespace: str) -> Answer:
    if not reports:
        return "failed", f"none has reported in {namespace} for {2 * replica_reports.LIFETIME_SECONDS:g} s"
    revisions = sorted({each.revision for each in reports})
    if len(revisions) > 1:
        return "failed", f"they serve different revisions: {', '.join(revisions)}"
    return "ok", f"{len(reports)} serving revision {revisions[0]}"


def policies(reports: Sequence[ReplicaReport]) -> Answer:
    refused = dict.fromkeys(problem for each in reports for problem in each.problems)
    waiting = dict.fromkeys(reason for each in reports for reason in each.not_ready)
    faults = ["the policy files were refused"] if refused else []
    if waiting:
        faults.append(f"{len(waiting)} not ready")
    return ("failed", "; ".join(faults)) if faults else ("ok", "all are in force as written")


async def roles(connection: client.Client) -> Answer:
    """Whoever may update a cluster's status passes for KubeRay, so the built-in roles should not allow it."""
    found = {name: await connection.find(client.path(_ROLES, name=name)) or {} for name in ("edit", "admin")}
    too_wide = [name for name, role in found.items() if any(map(_updates_status, role.get("rules") or ()))]
    if too_wide:
        return (
            "warning",
            f"{' and '.join(too_wide)} may update rayclusters/status, so their users can pass for KubeRay",
        )
    return "ok", "edit and admin cannot pass for KubeRay"


def _updates_status(rule: Json) -> bool:
    accepted = {"apiGroups": {"ray.io"}, "resources": {"rayclusters/status", "*/status"}, "verbs": {"update"}}
    return not rule.get("resourceNames") and all(
        not {"*", *names}.isdisjoint(rule.get(key) or ()) for key, names in accepted.items()
    )
