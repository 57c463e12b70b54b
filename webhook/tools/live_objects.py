"""Reads one live object with what belongs to it, using only a team member's rights."""

from webhook.cluster import client, discovery
from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.policy import resources
from webhook.policy.grammar import TEAM_KIND
from webhook.tools.targets import Target
from webhook.workloads import clusters
from webhook.workloads.kinds import APIS

_CLUSTER_NAMES = {
    "RayJob": ("status", "rayClusterName"),
    "RayService": ("status", "activeServiceStatus", "rayClusterName"),
}
_PENDING_CLUSTER = ("status", "pendingServiceStatus", "rayClusterName")


async def get(connection: client.Client, namespace: str, target: Target) -> Json:
    return await connection.get(client.path(APIS[target.kind], namespace, target.name))


async def cluster_of(connection: client.Client, stored: Json) -> Json | None:
    """Return the RayCluster that KubeRay made for a job or a service, or that a pod belongs to."""
    if stored["kind"] == "Pod":
        owner = clusters.owner(stored["metadata"])
        name = owner.get("name") if owner.get("kind") == "RayCluster" else None
    elif stored["kind"] in _CLUSTER_NAMES and not stored["spec"].get("clusterSelector"):
        name = paths.get(stored, _CLUSTER_NAMES[stored["kind"]]) or paths.get(stored, _PENDING_CLUSTER)
    else:
        name = None
    namespace = stored["metadata"]["namespace"]
    return await connection.find(client.path(discovery.CLUSTERS, namespace, name)) if name else None


async def events(connection: client.Client, stored: Json) -> list[Json]:
    """Return raypolicy's Events about an object, oldest first. None are found without the right to list."""
    selector = f"involvedObject.uid={stored['metadata']['uid']},reportingComponent={client.MANAGER}"
    path = client.path("v1/events", stored["metadata"]["namespace"])
    listing = await _if_allowed(connection, path, {"fieldSelector": selector})
    return sorted(listing.get("items") or (), key=lambda each: each.get("lastTimestamp") or "")


async def policy_spec(connection: client.Client, name: str) -> Json:
    """Return the spec of a policy that is a resource. It is empty for a file, or without the right."""
    namespace, _, own_name = name.rpartition("/")
    if not own_name.strip("."):
        return {}
    api = resources.APIS[TEAM_KIND if namespace else "RayPolicy"]
    return (await _if_allowed(connection, client.path(api, namespace or None, own_name))).get("spec") or {}


async def _if_allowed(connection: client.Client, path: str, query: dict[str, str] | None = None) -> Json:
    try:
        return await connection.get(path, query=query)
    except client.ApiError as error:
        if error.status not in (403, 404):
            raise
        return {}
