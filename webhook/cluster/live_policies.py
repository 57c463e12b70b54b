"""The policies that a cluster's replicas serve, read through the API server for a command."""

from dataclasses import dataclass

from webhook.cluster import client, last_good_store
from webhook.documents import paths
from webhook.policy import last_good, loader, resources
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.grammar import TEAM_KIND
from webhook.policy.model import PolicySet, Problem

_DEFAULT_CONFIG_MAP = "raypolicy-policies"


@dataclass(frozen=True)
class LivePolicies:
    policy_set: PolicySet
    problems: list[Problem]
    """What is not in force as it is written."""
    operator_scheduler: str | None
    """The replicas' --operator-scheduler."""


async def load(
    connection: client.Client, namespace: str, *, only_namespace: str | None = None, crds: Crds = NO_CRDS
) -> LivePolicies:
    """Load the files of the install in `namespace`, and the resources. Raises ApiError.

    With `only_namespace`, other teams' resources are not read, which a team member has no right to.
    """
    deployment = await connection.find(client.path("apps/v1/deployments", namespace, "raypolicy"))
    pod = paths.get(deployment, ("spec", "template", "spec"))
    name = paths.get(pod, ("volumes", paths.named("policies"), "configMap", "name")) or _DEFAULT_CONFIG_MAP
    config_map = await connection.get(client.path(last_good_store.API, namespace, name))
    files = loader.read(loader.config_map_files(config_map), crds=crds)
    earlier = await last_good_store.read(connection, namespace, crds) if files.problems else []
    loaded = []
    for kind, api in resources.APIS.items():
        path = client.path(api, only_namespace if kind == TEAM_KIND else None)
        try:
            loaded += [
                resources.load(resources.Resource.of(each), crds) async for each in connection.list(path)
            ]
        except client.ApiError as error:
            if error.status != 404:  # The CRDs are optional.
                raise
    policy_set, refusals = resources.combine(last_good.in_force(files, earlier).definitions, loaded)
    refused = [Problem(f"{kind} {name}", 0, "", why.message) for (kind, name), why in refusals.items()]
    flags = dict(
        each.split("=", 1) for each in paths.get(pod, ("containers", 0, "args")) or () if "=" in each
    )
    return LivePolicies(policy_set, [*files.problems, *refused], flags.get("--operator-scheduler"))
