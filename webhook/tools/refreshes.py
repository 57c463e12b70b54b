"""Refreshes RayClusters through the API server. A dry run shows what the live webhook would do to each."""

import re
from dataclasses import dataclass
from typing import Literal

from webhook import records
from webhook.audit import changes
from webhook.audit.changes import Change, PodEffect
from webhook.cluster import client, discovery
from webhook.documents.paths import Json

# KubeRay and Ray's autoscaler write to a busy cluster every few seconds.
_ATTEMPTS = 5

# The fields that KubeRay builds pods from. It and the autoscaler read the others as they run.
_IN_PODS = re.compile(
    r"spec\.(headGroupSpec|workerGroupSpecs\[[^]]*\])\.(template|rayStartParams|labels|resources)\b"
    r"|spec\.autoscalerOptions\.(?!idleTimeoutSeconds|upscalingMode)"
    r"|spec\.(enableInTreeAutoscaling|gcsFaultToleranceOptions|historyServerOptions)\b"
)


class RefreshError(Exception):
    """A refresh that did not happen."""


@dataclass(frozen=True)
class Plan:
    namespace: str
    name: str
    state: Literal["stale", "current", "denied", "not-covered", "deleted"]
    """A cluster is not covered if its namespace has not opted in, or raypolicy is switched off."""
    changes: tuple[Change, ...] = ()
    pods: PodEffect = "unaffected"
    denial: str | None = None
    warnings: tuple[str, ...] = ()
    resource_version: str = ""

    @property
    def restarts(self) -> bool:
        return self.pods in ("restart", "must-restart")

    @property
    def leaves_withdrawn_fields(self) -> bool:
        """Whether running pods keep a field that no policy sets any more, and so no audit compares."""
        return self.pods == "new-only" and any(
            each.after is None and not each.enforced and _IN_PODS.match(each.field) for each in self.changes
        )

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}"


async def plan(connection: client.Client, cluster: Json) -> Plan:
    """Work out what a refresh would do, without storing anything."""
    namespace, name = cluster["metadata"]["namespace"], cluster["metadata"]["name"]
    path = client.path(discovery.CLUSTERS, namespace, name)
    latest: Json | None = cluster
    for _ in range(_ATTEMPTS):
        if latest is None or latest["metadata"].get("deletionTimestamp"):
            return Plan(namespace, name, "deleted")
        version = latest["metadata"]["resourceVersion"]
        try:
            answer = await connection.submit("PATCH", path, _annotating("now", version), dry_run=True)
        except client.ApiError as error:
            if error.denial:
                return Plan(namespace, name, "denied", denial=error.denial)
            if error.status not in (404, 409):
                raise
            latest = await connection.find(path)
            continue
        if _still_asks(answer.object):
            return Plan(namespace, name, "not-covered")
        found = changes.between(latest, answer.object)
        effect = changes.pod_effect(latest, answer.object, found)
        return Plan(
            namespace, name, "stale" if found else "current", found, effect, None, answer.warnings, version
        )
    raise RefreshError(f"{namespace}/{name} keeps changing")


async def carry_out(connection: client.Client, approved: Plan) -> bool:
    """Refresh a cluster, if that still does what was approved. Returns False if nothing was left to do."""
    path = client.path(discovery.CLUSTERS, approved.namespace, approved.name)
    for _ in range(_ATTEMPTS):
        # The cluster or the policies may have changed while the plan was read, or earlier batches ran.
        cluster = await connection.find(path)
        current = await plan(connection, cluster) if cluster else None
        if current is None or current.state in ("current", "deleted"):
            return False
        if (current.changes, current.pods) != (approved.changes, approved.pods):
            raise RefreshError(current.denial or "a refresh would no longer do what the plan showed")
        try:
            answer = await connection.submit("PATCH", path, _annotating("now", current.resource_version))
        except client.ApiError as error:
            if error.status not in (404, 409):
                raise
            continue
        if _still_asks(answer.object):
            # Left in place, the annotation would refresh the cluster at some later, unrelated update.
            await connection.patch(path, _annotating(None))
            raise RefreshError("the API server no longer calls raypolicy")
        return True
    raise RefreshError("the cluster keeps changing")


def _annotating(value: str | None, version: str | None = None) -> Json:
    precondition = {"resourceVersion": version} if version else {}
    return {"metadata": {"annotations": {records.REFRESH: value}, **precondition}}


def _still_asks(cluster: Json) -> bool:
    """Whether the refresh annotation is still there, which means that the webhook was not called."""
    return records.text_of(cluster, records.REFRESH) is not None
