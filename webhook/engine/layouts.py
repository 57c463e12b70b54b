"""Settings that depend on how an object is laid out: its containers' names, and what it leaves to KubeRay."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.engine import adjusting
from webhook.engine.scopes import HEAD, WORKER
from webhook.policy import kubernetes, substitution
from webhook.policy.model import EVERY_CONTAINER, Bound, Mirror, Override, Setting, weakest_rank
from webhook.workloads import clusters, parents, pods

Layout = tuple[tuple[str, ...], ...]
"""The names of a pod's containers and of its init containers, or () if it leaves the whole to KubeRay."""

_LISTS = ("containers", "initContainers")
_AUTOSCALER_RESOURCES: Path = (*clusters.AUTOSCALER, "resources")
_TEMPLATE_LABELS: Path = ("template", "metadata", "labels")
_HEAD_IMAGE = substitution.Template("${headImage}", kubernetes.IMAGE)

# For each place, where its pod spec is. A cluster's own scope has none, but it has the autoscaler.
_PARTS: dict[str, Path] = {
    HEAD: clusters.POD,
    WORKER: clusters.POD,
    **pods.SPECS,
    "RayCluster": _AUTOSCALER_RESOURCES,
}


def matters(setting: Setting, place: str) -> bool:
    """Whether the layout has to be read for this setting."""
    if place in ("RayCluster", "RayJob"):
        whole = replaced_whole(place)
        return setting.path[: len(whole)] == whole
    return (step := _container_step(setting.path, place)) is not None and setting.path[step] != 0


def replaced_whole(place: str) -> Path:
    """Return the part of an object that, once given at all, replaces KubeRay's own."""
    return parents.SUBMITTER if place == "RayJob" else _AUTOSCALER_RESOURCES


def read(document: Json, place: str) -> Layout:
    part = paths.get(document, _PARTS[place])
    if part is None or not any(part.values()):
        return ()
    return tuple([tuple([each.get("name") or "" for each in part.get(kind) or ()]) for kind in _LISTS])


def is_small(layout: Layout) -> bool:
    """Whether a plan for this layout is small enough to keep. Tenants choose how large it is."""
    containers, first = layout
    return len(containers) + len(first) <= 16 and sum(map(len, containers + first)) <= 512


def fit(settings: list[Setting], place: str, layout: Layout | None) -> list[Setting]:
    """Return the settings as they apply to an object with this layout."""
    if layout == () and place in ("RayCluster", "RayJob"):
        settings = [*settings, *_seeds(settings, place)]
        layout = ((parents.SUBMITTER_NAME,), ())
    if layout is not None and place != "RayCluster":
        settings = list(_by_container(settings, place, layout or ((), ())))
    return [*settings, *_shadows(settings)]


def _container_step(path: Path, place: str) -> int | None:
    pod = _PARTS[place]
    depth = len(pod)
    return depth + 1 if len(path) > depth + 2 and path[depth] in _LISTS and path[:depth] == pod else None


def _by_container(settings: list[Setting], place: str, layout: Layout) -> Iterator[Setting]:
    """Spell `*` out, and address the first container by its position, so that each has one path."""
    located = [(each, _container_step(each.path, place)) for each in settings]
    present = {
        kind: dict.fromkeys(map(paths.named, names)) for kind, names in zip(_LISTS, layout, strict=True)
    }
    first = next(iter(present["containers"]), None)
    for setting, at in located:
        if at and setting.path[at + 1 :] == ("image",) and setting.path[at] not in (0, EVERY_CONTAINER):
            present[str(setting.path[at - 1])].setdefault(setting.path[at])  # type: ignore[arg-type]
    for setting, at in located:
        if at is None or setting.path[at] == 0:
            yield setting
            continue
        start, step, rest = setting.path[:at], setting.path[at], setting.path[at + 1 :]
        for container in present[str(start[-1])] if step == EVERY_CONTAINER else [step]:
            is_first = container == first and start[-1] == "containers"
            if rest != ("name",) or not (is_first or step == EVERY_CONTAINER):
                yield replace(setting, path=(*start, 0 if is_first else container, *rest))


def _seeds(settings: list[Setting], place: str) -> Iterator[Setting]:
    """Restate what KubeRay would have used, where a policy's part would replace all of it."""
    causes = [each for each in settings if matters(each, place) and not isinstance(each.value, Mirror)]
    if not causes:
        return
    stated = {each.path[-1] for each in causes if not isinstance(each.value, adjusting.KINDS)}
    values: dict[Path, object] = {}
    start: Path
    if place == "RayCluster":
        start, resources = (), dict.fromkeys(("limits", "requests"), clusters.AUTOSCALER_RESOURCES)
    else:
        container: Path = ("spec", "containers", 0)
        start, resources = (*container, "resources"), parents.SUBMITTER_RESOURCES
        values = {(*container, "name"): parents.SUBMITTER_NAME, (*container, "image"): _HEAD_IMAGE}
        values["spec", "restartPolicy"] = "Never"
    for side, amounts in resources.items():
        values |= {(*start, side, name): amount for name, amount in amounts.items() if name not in stated}
    cause = causes[0]
    weakest = weakest_rank(cause.policy)
    for path, value in values.items():
        yield Setting(
            (*replaced_whole(place), *path), value, cause.policy, weakest, cause.source, role="seed"
        )


def _shadows(settings: Iterable[Setting]) -> Iterator[Setting]:
    """Yield what has to be enforced on a second field, for an enforced one to hold."""
    for setting in settings:
        path, value = setting.path, setting.value
        if setting.enforced and path[:-1] == _TEMPLATE_LABELS:
            # KubeRay copies a group's `labels` over its template's.
            yield replace(setting, path=("labels", path[-1]), value=Override(value))
        elif isinstance(value, Bound) and value.upper and path[-3:-1] == ("resources", "limits"):
            request = (*path[:-2], "requests", path[-1])
            yield replace(setting, path=request, value=Bound(True, value.limit, follows=True))
