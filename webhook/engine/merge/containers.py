"""Settings that depend on the names of a pod's containers, or on what a part leaves to KubeRay."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from copy import replace
from typing import Any, NamedTuple

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.engine.merge import builtins
from webhook.policy import substitution
from webhook.policy.model import EVERY_CONTAINER, Absent, Bound, Override, Setting
from webhook.workloads.kinds.adapter import Builtin, PartType

_LISTS = ("containers", "initContainers")
_TEMPLATE_LABELS: Path = ("template", "metadata", "labels")


class Layout(NamedTuple):
    """What a plan has to know of a part, beyond the entries that select it."""

    containers: tuple[str, ...]
    init_containers: tuple[str, ...]
    image_volumes: tuple[str, ...]
    left_out: tuple[tuple[Builtin, bool], ...]
    """The fields that the part leaves to KubeRay, and for each whether KubeRay's default is in force."""


def needs_layout(setting: Setting, part_type: PartType) -> bool:
    if any(builtins.lies_in(setting, each) for each in part_type.builtins):
        return True
    at = _container_step(setting.path, part_type)
    return setting.path[-1] == EVERY_CONTAINER or (at is not None and setting.path[at] != 0)


def names_in(settings: Iterable[Setting]) -> frozenset[str]:
    """Return the names by which settings pick containers."""
    steps = (step for each in settings for kind, step in itertools.pairwise(each.path) if kind in _LISTS)
    return frozenset(step[0][1] for step in steps if isinstance(step, tuple))


def layout_of(value: Json, part_type: PartType, named: frozenset[str], sent: Json | None = None) -> Layout:
    """The first container's name counts only if it is among the `named`, so that more groups share a plan."""
    pod = (paths.get(value, part_type.pod) if part_type.pod else None) or EMPTY
    containers = tuple([each.get("name") or "" for each in pod.get("containers") or ()])
    first = tuple([each.get("name") or "" for each in pod.get("initContainers") or ()])
    left_out = []
    for each in part_type.builtins:
        if builtins.is_left_out(value, each):
            # Taking our earlier values out also takes out an author's empty map, which held them.
            left_out.append((each, paths.get(sent or value, each.path) is None))
            containers = each.containers or containers
    if containers and containers[0] not in named:
        containers = ("", *containers[1:])
    return Layout(containers, first, image_volumes(pod), tuple(left_out))


def image_volumes(pod: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple([each.get("name") or "" for each in pod.get("volumes") or () if each.get("image")])


def fitted(settings: list[Setting], part_type: PartType, layout: Layout | None) -> list[Setting]:
    """Return the settings as they apply to a part with this layout."""
    if layout and part_type.pod:
        settings = list(_by_volume(list(_by_container(settings, part_type, layout)), layout))
    settings = [*settings, *_consequences(settings)]
    for builtin, in_force in layout.left_out if layout else ():
        settings = builtins.completed(settings, builtin, in_force=in_force)
    return settings


def _container_step(path: Path, part_type: PartType) -> int | None:
    """Return the index of the step in a path that picks a container, if one does."""
    pod = part_type.pod
    if pod is None or len(path) < len(pod) + 2 or path[len(pod)] not in _LISTS or path[: len(pod)] != pod:
        return None
    return len(pod) + 1


def _by_container(settings: list[Setting], part_type: PartType, layout: Layout) -> Iterator[Setting]:
    """Spell `*` out, and address the first container by its position, so that each has one path."""
    located = [(each, _container_step(each.path, part_type)) for each in settings]
    present: dict[Any, dict[Any, None]] = {
        kind: dict.fromkeys(map(paths.named, names))
        for kind, names in zip(_LISTS, (layout.containers, layout.init_containers), strict=True)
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


def _by_volume(settings: list[Setting], layout: Layout) -> Iterator[Setting]:
    """Spell a mirror's `*` out as the volumes that hold an image, the author's and the policies'."""
    volumes: dict[Any, None] = dict.fromkeys(map(paths.named, layout.image_volumes))
    for each in settings:
        volume = substitution.source_of(each.value)
        if each.path[-2:-1] == ("volumes",) and isinstance(volume, dict) and volume.get("image"):
            volumes[each.path[-1]] = None
    for each in settings:
        if each.path[-2:] == ("volumes", EVERY_CONTAINER):
            yield from (replace(each, path=(*each.path[:-1], step)) for step in volumes)
        else:
            yield each


def _consequences(settings: Iterable[Setting]) -> Iterator[Setting]:
    """Yield what has to be enforced on a second field, for an enforced one to hold."""
    for setting in settings:
        path, value = setting.path, setting.value
        if setting.enforced and path[:-1] == _TEMPLATE_LABELS:
            # KubeRay copies a group's `labels` over its template's.
            yield replace(
                setting,
                path=("labels", path[-1]),
                value=value if isinstance(value, Absent) else Override(value),
            )
        elif isinstance(value, Bound) and value.upper and path[-3:-1] == ("resources", "limits"):
            request = (*path[:-2], "requests", path[-1])
            yield replace(setting, path=request, value=Bound(True, value.limit, follows=True))
