"""The engine's wording. Only guards and requirements keep their reasons elsewhere, beside their tests."""

from collections.abc import Iterable, Sequence
from copy import replace
from typing import Any

from webhook import records
from webhook.documents import paths, redaction
from webhook.documents.paths import Path
from webhook.engine.model import OBJECT, Finding
from webhook.workloads import pods

# Reasons, some with fields for `str.format`.
NO_SUCH_FIELD = "the installed {kind} CRD has no such field; upgrade KubeRay and its CRDs"
LABELS_CONTRADICT = (
    "the group's label {ray_label}: {ray!r:.65} contradicts its node selector {node_label}: {node!r:.65}"
)
FIRST_CONTAINER = "it is the pod's first container, which a policy never removes"
KEPT_BECAUSE = "kept, because {reason}"
SCHEDULER_STAYS = f"it stays, since the pods use it; {records.REFRESH}=now takes it out"
OPERATOR_SCHEDULES = "KubeRay's operator puts every cluster on {scheduler}"
OPERATOR_GANGS = "KubeRay's operator makes a gang of every cluster on {scheduler}"
AUTHORS_SCHEDULER = "the author chose the scheduler {scheduler:.63}"
NOT_INSTALLED = "{scheduler} is not installed: the API {api} is missing"
SEVERAL_SCHEDULERS = "the templates name more than one scheduler"
AUTHORS_POD_GROUP = "a pod group of the author's could be in another queue; remove it from the templates"
OWNERS_LABEL_WINS = (
    "policy {policy}: cannot enforce {field}: {scheduler} prefers the label {label} on the top owner; "
    "remove it"
)
AUDIT_WOULD = {"denied": "would deny the request: ", "guarded": "would be left out: ", "warned": ""}
AUTHOR_SET_IT, AUTHOR_MEETS_IT = "the author set it", "the author's value meets it"
EXCLUDED = "exclude: entry {number} exempts it"
OTHER_KIND = "kind: it is for a {kind}"

TOO_MANY_GROUPS = "the cluster has more than {most} worker groups"
TOO_MANY_CONTAINERS = "the object has more than {most} containers"
CROWDED_POD = "a pod has more than {most} containers"
TOO_MANY_LAYOUTS = "the groups have more than {most} different lists of sidecars; use the same names"
TOO_MANY_NAMES = "groups whose containers' names differ have more than {most} containers; use the same names"
TOO_MANY_RULES = "policy has more than {most} values for this cluster; use fewer groups or containers"
TOO_MANY_VARIED_ENTRIES = (
    "policy sets more than {most} values on groups that all differ; use fewer groups, or more alike ones"
)
TOO_MANY_VARIETIES = "policy would set different values in more than {most} groups"
TOO_MANY_IMAGE_VOLUMES = "the object has more than {most} image volumes"
TEAM_POLICIES_TOO_LARGE = (
    "this namespace's own policies set too many values for an object of this size; "
    "narrow their match, or make them or the object smaller"
)
RECORD_TOO_LONG = f"the record of what policy sets would be over {records.LONGEST} bytes"
NOT_AUDITED = "the policies in Audit mode were not evaluated, because {reason}"
CANNOT_ENFORCE = "policy cannot be enforced, because {reason}"
NOT_LOADED = "it does not load, and has no last good version: {error}"
NOT_APPLIED = "no policy was applied, because {reason}"

PREVIEW = (
    "this is a preview: the {kind}'s cluster spec is stored as written, and its RayCluster gets these values"
)
NEW_CLUSTER_DENIED = "a new cluster would be denied: {denial}"
CRON_PREVIEW = "this is a preview: the jobTemplate is stored as written, and each RayJob gets these values"
JOBS_DENIED = "its jobs are denied, as they were before this update: {denial}"
REFRESH_THE_CLUSTER = records.REFRESH + " does nothing on a {kind}; put it on the RayCluster"
CLUSTER_UNREAD = "RayCluster {name:.63} could not be read, so this pod is not told the size of its gang"

OWNER_NOT_BELIEVED = (
    "this was judged as not made by KubeRay, since its user may not update rayclusters/status "
    "(offline, pass --as-operator)"
)

_NAMED_GROUPS = 3
_MOST_DENIALS = 5
_MOST_VARIANTS = 3
_SAID_ELSEWHERE = ("denied", "excepted", "advice", "overridden")


def advice(text: str, **fields: object) -> Finding:
    """Return a warning that is about the object, and not about one policy's value."""
    return Finding("advice", text.format(**fields) if fields else text)


def not_patched(wanted: Any, sent: Any, path: Path) -> str:
    """Say what an update that `enforce` does not patch would have to hold."""
    if wanted is None:
        return "this update is not patched, so leave it out"
    found = "" if sent is None else f", not {redaction.shown(sent, path)}"
    return f"this update is not patched, so it must be {redaction.shown(wanted, path)}{found}"


def denial(findings: Iterable[Finding]) -> str | None:
    return (
        "; ".join(sentences([each for each in findings if each.action == "denied"])[:_MOST_DENIALS]) or None
    )


def warnings(findings: Sequence[Finding]) -> list[str]:
    about_values = sentences([each for each in findings if each.action not in _SAID_ELSEWHERE])
    advised = [each.reason for each in findings if each.action == "advice"]
    # Overrides are routine. They go last, where the API server's limit on warnings cuts them off first.
    return about_values + advised + sentences([each for each in findings if each.action == "overridden"])


def sentences(findings: Iterable[Finding]) -> list[str]:
    """Word findings, saying once what holds for several groups, or for many containers or values."""
    by_field: dict[tuple[object, ...], dict[tuple[Path, str], list[Finding]]] = {}
    for each in findings:
        title = _title(each)
        about = title or (_in_any_container(each.path), each.part == OBJECT)
        variants = by_field.setdefault((each.action, each.policy, about, each.reason, each.remembered), {})
        variants.setdefault((() if title else each.path, redaction.shown(each.value, each.path)), []).append(
            each
        )
    said = []
    for variants in by_field.values():
        for alike in variants.values() if len(variants) <= _MOST_VARIANTS else [_folded(variants.values())]:
            first = alike[0]
            if any(each.previous != first.previous for each in alike):
                first = replace(first, previous=None)
            said.append(_sentence(first, list(dict.fromkeys([each.part for each in alike]))))
    return said


def public_sentences(findings: Iterable[Finding]) -> list[str]:
    """Word findings for Events and reports, which more people read than may read the object.

    An author's text could be a password, so of their values only numbers and amounts are quoted.
    """
    return sentences([each if _is_amount(each) else replace(each, previous=None) for each in findings])


def _is_amount(finding: Finding) -> bool:
    if isinstance(finding.previous, str):
        return finding.path[-2:-1] in (("limits",), ("requests",))
    return isinstance(finding.previous, int | float)


def _folded(variants: Iterable[list[Finding]]) -> list[Finding]:
    """Join the findings about one field, leaving out the container and the value where those differ."""
    first, *others = (each for alike in variants for each in alike)
    path = first.path if all(each.path == first.path for each in others) else _in_any_container(first.path)
    value = first.value if all(each.value == first.value for each in others) else None
    return [replace(first, path=path, value=value, previous=None), *others]


def _in_any_container(path: Path) -> Path:
    for index, step in enumerate(path[:-1]):
        if step in pods.CONTAINER_LISTS:
            return (*path[: index + 1], paths.named("*"), *path[index + 2 :])
    return path


def field_name(path: Path, parts: Sequence[str], cluster_spec: Path) -> str:
    """Name a field of one part, or of several groups, as it stands in the request's object."""
    if parts == [OBJECT]:
        return paths.show((*cluster_spec, *path[1:]) if path[:1] == ("spec",) else path)
    if parts == ["head"]:
        return paths.show((*cluster_spec, "headGroupSpec", *path))
    names = [key.partition(":")[2] or key for key in parts]
    if len(names) == 1:
        return paths.show((*cluster_spec, "workerGroupSpecs", paths.named(names[0][:63]), *path))
    more = f" and {len(names) - _NAMED_GROUPS} more" if len(names) > _NAMED_GROUPS else ""
    return f"{paths.show(path)} in groups {', '.join(name[:20] for name in names[:_NAMED_GROUPS])}{more}"


def _title(finding: Finding) -> str:
    return finding.title if finding.action in ("guarded", "denied", "warned") else ""


def _sentence(finding: Finding, parts: list[str]) -> str:
    field = _title(finding) or field_name(finding.path, parts, finding.cluster_spec)
    value, previous = (redaction.shown(each, finding.path) for each in (finding.value, finding.previous))
    change = field + (f" to {value}" if value else "") + (f" (was {previous})" if previous else "")
    match finding.action:
        case "guarded":
            text = f"{'dropped' if finding.remembered else 'left out'} {field}: {finding.reason}"
        case "denied":
            text = f"cannot {'keep' if finding.remembered else 'enforce'} {field}: {finding.reason}"
        case "overridden" if finding.remembered:
            held = field + (" out" if finding.removes else f" at {value}" if value else "")
            held += f" (sent {previous})" if previous else ""
            refresh = f"annotate {records.REFRESH}=now and apply again"
            remedy = refresh if finding.refreshable else "create the object anew"
            text = f"an earlier enforce holds {held}; for today's policy, {remedy}"
        case "overridden":
            text = f"enforce {'removed' if finding.removes else 'set'} {change}"
        case "audit" if finding.reason:
            text = f"in Audit mode, {field}: {finding.reason}"
        case "audit":
            text = f"in Audit mode, would {'remove' if finding.removes else 'set'} {change}"
        case _:
            text = f"{field}: {finding.reason}"
    return f"policy {finding.policy}: {text}"
