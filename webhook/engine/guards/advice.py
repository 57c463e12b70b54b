"""Warnings about a valid cluster that will not behave as its author expects."""

from webhook import records
from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.engine import messages, parts
from webhook.engine.merge.evaluation import Evaluation
from webhook.engine.merge.plan import Merged
from webhook.engine.merge.stack import Choice
from webhook.engine.model import Finding, Part
from webhook.policy.model import Setting
from webhook.schedulers import registry
from webhook.schedulers.contract import GANG_NAME, GANG_PREFIX
from webhook.workloads import clusters, handshake, tokens, versions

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
    version = result.ray_version
    said = _on_releases(result, version) if clusters.autoscales(cluster) else []
    if version is None:
        said += _on_unknown_release(result)
    elif version >= tokens.ON_BY_DEFAULT_FROM and _lacks_token(cluster, merged_head.value):
        said.append(
            f"Ray {versions.show(version)}: the head exits at start without a token. Set authOptions.mode: token, "
            f"or give every Ray container, the autoscaler and any job's submitter {tokens.MODE}=disabled."
        )
    if head.stored is not None and (term := _split_by_policy(result)):
        said.append(
            f"policy changes {term}, so new pods cannot join the running ones. "
            "Restart the cluster's pods, or suspend and resume it."
        )
    if head.stored is not None and result.choice and _strands_pods(cluster, head, merged_head, result.choice):
        said.append(
            "the running pods keep their earlier scheduler and gang, so a new pod may wait for a gang that "
            "never fills. Restart the cluster's pods, or suspend and resume it."
        )
    if result.target.old is None and (gang := _borrowed_gang(head, merged_head, name)):
        said.append(
            f"the templates name the gang {gang[:63]}, which is another cluster's. "
            "Remove that cluster's gang keys from this copy."
        )
    return [messages.advice(each) for each in said]


def _borrowed_gang(head: Part, merged: Merged, own_name: str) -> str | None:
    """Return the gang that a copy of a live cluster still names, if policy has not given it its own."""
    if paths.get(head.authored, ("template", "metadata")):
        for key in _GANG_NAMES:
            name = paths.get(merged.value, key) or ""
            if name.startswith(GANG_PREFIX) and name != GANG_PREFIX + own_name:
                return name
    return None


def _strands_pods(cluster: Json, head: Part, merged: Merged, choice: Choice) -> bool:
    """Whether policy moves a cluster into another scheduler's gang, or a new one, while its pods run on."""
    rules = [w.rule for w in merged.writes if isinstance(w.rule, Setting) and w.rule.role == "scheduler"]
    has_gang = (choice.scheduler and choice.scheduler.always_gangs) or any(
        rule.title == "scheduler.gang" for rule in rules
    )
    return (
        bool(has_gang)
        and _keeps_pods(cluster)
        and any(
            paths.get(merged.value, rule.path) != paths.get(head.stored, rule.path)
            for rule in rules
            if rule.title in ("scheduler.name", "scheduler.gang")
        )
    )


def _keeps_pods(cluster: Json) -> bool:
    """Whether a cluster has running pods that KubeRay leaves as they are when its spec changes."""
    spec = cluster["spec"]
    return not spec.get("suspend") and paths.get(spec, ("upgradeStrategy", "type")) != "Recreate"


def _split_by_policy(result: Evaluation) -> str | None:
    """Name what policy, and not the author, changes in this update that new pods must share with old ones."""
    target, root = result.target, result.merged[0].value
    refreshing = records.text_of(target.object, records.REFRESH) is not None
    if target.parent or target.old is None or not (refreshing or _has_new_values(result)):
        return None
    head, *workers = (each.value for each in result.merged[1:])
    before, after = target.old["spec"], {**root["spec"], "headGroupSpec": head, "workerGroupSpecs": workers}
    term = handshake.mismatch(before, after) if _keeps_pods(root) else None
    return term if term and term != handshake.mismatch(before, target.object["spec"]) else None


def _has_new_values(result: Evaluation) -> bool:
    last = None
    for each in result.merged:
        if each.writes != last and any(isinstance(write.rule, Setting) for write in each.writes):
            return True
        last = each.writes
    return False


def _lacks_token(cluster: Json, head: Json) -> bool:
    ray = paths.get(head, clusters.RAY_CONTAINER)
    return not (
        paths.get(cluster, (*tokens.OPTIONS, "mode")) == "token"
        or tokens.variable(ray, tokens.MODE)
        or tokens.may_have_token(ray)
    )


def _on_unknown_release(result: Evaluation) -> list[str]:
    """Say so where policy has just set a value that an old Ray cannot take, and no guard could tell."""
    root, *groups = (
        [write.rule for write in each.writes if isinstance(write.rule, Setting)] for each in result.merged
    )
    if any(rule.path[0] == "labels" for rules in groups for rule in rules):
        needs = "group labels, on which Ray exits before 2.45"
    elif any(rule.path == (*clusters.AUTOSCALER, "version") and rule.value == "v2" for rule in root):
        needs = "autoscaler v2, which needs Ray 2.10"
    else:
        return []
    return [
        f"the Ray version is unknown, and policy sets {needs}. Set rayVersion, so that this can be checked."
    ]


def _on_releases(result: Evaluation, version: versions.Version | None) -> list[str]:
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
