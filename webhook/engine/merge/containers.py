"""Settings that depend on the names of a pod's containers, or on what a part leaves to KubeRay."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.engine.model import ADJUSTMENTS
from webhook.policy import kubernetes, substitution
from webhook.policy.model import EVERY_CONTAINER, Bound, Mirror, Override, Setting, weakest_rank
from webhook.workloads.kinds.adapter import Builtin, PartType

Layout = tuple[tuple[str, ...], ...]
"""The names of a pod's containers and of its init containers, or () if all is left to KubeRay."""

_LISTS = ("containers", "initContainers")
_TEMPLATE_LABELS: Path = ("template", "metadata", "labels")


def needs_layout(setting: Setting, part_type: PartType) -> bool:
    if part_type.builtin:
        return setting.path[: len(part_type.builtin.path)] == part_type.builtin.path
    return (at := _container_step(setting.path, part_type)) is not None and setting.path[at] != 0


def layout_of(value: Json, part_type: PartType) -> Layout:
    holder = paths.get(value, part_type.pod or (part_type.builtin.path if part_type.builtin else ()))
    if holder is None or not any(holder.values()):
        return ()
    return tuple([tuple([each.get("name") or "" for each in holder.get(kind) or ()]) for kind in _LISTS])


def fitted(settings: list[Setting], part_type: PartType, layout: Layout | None) -> list[Setting]:
    """Return the settings as they apply to a part with this layout."""
    if layout == () and part_type.builtin:
        settings = [*settings, *_seeds(settings, part_type, part_type.builtin)]
        layout = (part_type.builtin.containers, ())
    if layout is not None and part_type.pod:
        settings = list(_by_container(settings, part_type, layout or ((), ())))
    return [*settings, *_consequences(settings)]


def _container_step(path: Path, part_type: PartType) -> int | None:
    """Return the index of the step in a path that picks a container, if one does."""
    pod = part_type.pod
    if pod is None or len(path) <= len(pod) + 2 or path[len(pod)] not in _LISTS or path[: len(pod)] != pod:
        return None
    return len(pod) + 1


def _by_container(settings: list[Setting], part_type: PartType, layout: Layout) -> Iterator[Setting]:
    """Spell `*` out, and address the first container by its position, so that each has one path."""
    located = [(each, _container_step(each.path, part_type)) for each in settings]
    present: dict[Any, dict[Any, None]] = {
        kind: dict.fromkeys(map(paths.named, names)) for kind, names in zip(_LISTS, layout, strict=True)
    }
    first = next(iter(present["containers"]), None)
    for setting, at in located:
        if at and setting.path[at + 1 :] == ("image",) and setting.path[at] not in (0, EVERY_CONTAINER):
            present[setting.path[at - 1]].setdefault(setting.path[at])
    for setting, at in located:
        if at is None or setting.path[at] == 0:
            yield setting
            continue
        start, step, rest = setting.path[:at], setting.path[at], setting.path[at + 1 :]
        for container in present[start[-1]] if step == EVERY_CONTAINER else [step]:
            is_first = container == first and start[-1] == "containers"
            if rest != ("name",) or not (is_first or step == EVERY_CONTAINER):
                yield replace(setting, path=(*start, 0 if is_first else container, *rest))


def _seeds(settings: Sequence[Setting], part_type: PartType, builtin: Builtin) -> Iterator[Setting]:
    """Restate what KubeRay would have used, where a policy's part of a field would replace all of it."""
    causes = [
        each for each in settings if needs_layout(each, part_type) and not isinstance(each.value, Mirror)
    ]
    if not causes:
        return
    stated = {each.path[-1] for each in causes if not isinstance(each.value, ADJUSTMENTS)}
    cause = causes[0]
    for path, raw in builtin.values.items():
        # A policy that states one side of a resource gets neither side of KubeRay's.
        if path[-2] not in ("limits", "requests") or path[-1] not in stated:
            value = substitution.compiled(raw, kubernetes.IMAGE)
            yield Setting(
                (*builtin.path, *path),
                value,
                cause.policy,
                weakest_rank(cause.policy),
                cause.source,
                role="seed",
            )


def _consequences(settings: Iterable[Setting]) -> Iterator[Setting]:
    """Yield what has to be enforced on a second field, for an enforced one to hold."""
    for setting in settings:
        path, value = setting.path, setting.value
        if setting.enforced and path[:-1] == _TEMPLATE_LABELS:
            # KubeRay copies a group's `labels` over its template's.
            yield replace(setting, path=("labels", path[-1]), value=Override(value))
        elif isinstance(value, Bound) and value.upper and path[-3:-1] == ("resources", "limits"):
            request = (*path[:-2], "requests", path[-1])
            yield replace(setting, path=request, value=Bound(True, value.limit, follows=True))
