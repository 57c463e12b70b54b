"""Warnings about a valid cluster that will not behave as its author expects."""

from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.engine import messages, parts
from webhook.engine.guards import check
from webhook.engine.merge.evaluation import Evaluation
from webhook.engine.merge.plan import Merged
from webhook.engine.model import Finding, Part
from webhook.policy.model import Setting
from webhook.schedulers import registry
from webhook.schedulers.contract import GANG_NAME, GANG_PREFIX
from webhook.workloads import clusters, versions

_GANG_NAMES = [
    ("template", *key)
    for scheduler in registry.SCHEDULERS.values()
    for key, value in scheduler.gang.items()
    if value == GANG_NAME
]


def advice(result: Evaluation, name: str) -> list[Finding]:
    head = parts.head_of(result.parts)
    if head is None:
        return []
    cluster, merged_head = result.merged[0].value, result.merged[1]
    said = _on_releases(result) if paths.get(cluster, clusters.AUTOSCALING) else []
    if head.stored is not None and result.choice and _strands_pods(cluster, head, merged_head):
        said.append(
            "the running pods keep their earlier scheduler and gang, so a new pod may wait for a gang that "
            "never fills. Restart the cluster's pods, or suspend and resume it."
        )
    if result.target.old is None and (gang := _borrowed_gang(head, merged_head, name)):
        said.append(
            f"the templates name the gang {gang[:63]}, which is another cluster's. "
            "Remove that cluster's gang keys from this copy."
        )
    return [messages.advice(text) for text in said]


def _borrowed_gang(head: Part, merged: Merged, own_name: str) -> str | None:
    """Return the gang that a copy of a live cluster still names, if policy has not given it its own."""
    if paths.get(head.authored, ("template", "metadata")):
        for key in _GANG_NAMES:
            name = paths.get(merged.value, key) or ""
            if name.startswith(GANG_PREFIX) and name != GANG_PREFIX + own_name:
                return name
    return None


def _strands_pods(cluster: Json, head: Part, merged: Merged) -> bool:
    """Whether policy moves a cluster to another scheduler or gang while its pods run on."""
    spec = cluster["spec"]
    if spec.get("suspend") or paths.get(spec, ("upgradeStrategy", "type")) == "Recreate":
        return False
    return any(
        paths.get(merged.value, rule.path) != paths.get(head.stored, rule.path)
        for rule in (write.rule for write in merged.writes)
        if isinstance(rule, Setting)
        and rule.role == "scheduler"
        and rule.title in ("scheduler.name", "scheduler.gang")
    )


def _on_releases(result: Evaluation) -> list[str]:
    version = check.ray_version(result.parts, result.merged)
    runs_v1 = versions.runs_v1(result.merged[0].value, result.merged[1].value, version)
    if not runs_v1 and (version is None or (version >= (2, 51) and version[:2] != (2, 55))):
        return []

    ray = f"Ray {versions.show(version)}" if version else "Ray"
    workers = [each.value for each in result.merged[2:]]
    labelled = any(group.get("labels") for group in workers)
    said = []
    if runs_v1 and version and version < (2, 49):
        counts = "counts" if version < (2, 45) else "can count"
        said.append(
            f"{ray}: autoscaler v1 {counts} a node whose raylet has exited as active, and may not "
            "replace it. Ray 2.49 fixes this."
        )
    if labelled and (runs_v1 or (version and version < (2, 51))):
        blind = "autoscaler v1" if runs_v1 else "the autoscaler"
        said.append(
            f"{ray}: {blind} cannot see group labels, so a label_selector will not scale a group up. "
            "That needs autoscaler v2 in Ray 2.51 or later."
        )
    elif labelled and version and version[:2] == (2, 55) and len(workers) > 1:
        said.append(
            f"{ray}: Ray Train reserves its workers without their label selectors, so the wrong group "
            "can grow and the job hang. Ray 2.56 fixes this."
        )
    if version and version < (2, 40) and any("idleTimeoutSeconds" in group for group in workers):
        said.append(f"{ray}: the autoscaler ignores a group's idleTimeoutSeconds. Ray 2.40 reads it.")
    return said
