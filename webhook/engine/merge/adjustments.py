"""Enforced settings that change whatever value a field would have: bounds, mirrors and overrides."""

import math
from typing import Any, Final

from webhook.documents import images, paths, quantities
from webhook.documents.paths import Path
from webhook.engine.model import Rule, is_binding
from webhook.engine.sources import Sources
from webhook.policy import substitution
from webhook.policy.model import Bound, Mirror, Override, Setting, is_teams
from webhook.workloads import resources
from webhook.workloads.kinds.raycluster import WORKER

_VOLUME_IMAGE: Final[Path] = ("image", "reference")

# What a number means when it is left out. Other numbers mean zero.
_IMPLIED: dict[object, float] = {
    "idleTimeoutSeconds": 60,
    "terminationGracePeriodSeconds": 30,
    "activeDeadlineSeconds": math.inf,
    "preRunningDeadlineSeconds": math.inf,
}


def in_order(settings: list[Setting]) -> list[Setting]:
    """Pick what counts among a field's adjustments, which come strongest first, and put the last word last.

    The strongest bound on each side counts, so one policy can raise another's cap. A team's bounds count as
    well as the platform's, and never instead of them.
    """
    strongest: dict[object, Setting] = {}
    for setting in settings:
        strongest.setdefault((setting.aspect, is_teams(setting.policy)), setting)
    if any(isinstance(setting.value, Mirror) for setting in settings):
        return sorted(strongest.values(), key=lambda each: (is_teams(each.policy), -len(each.value.prefix)))
    return list(reversed(strongest.values()))


def limit_of(path: Path) -> Path | None:
    """For a resource request, return the path of the limit that implies it."""
    return (*path[:-2], "limits", path[-1]) if path[-3:-1] == ("resources", "requests") else None


def pod_limit_of(path: Path) -> Path | None:
    """For a container's limit, return the path of the pod's own, which holds where the container has none."""
    is_containers = path[-3:-1] == ("resources", "limits") and path[-5:-4] in (
        ("containers",),
        ("initContainers",),
    )
    return (*path[:-5], *path[-3:]) if is_containers else None


def demand(setting: Setting, sources: Sources) -> Any:
    """Return what a setting asks for in this part. Raises Unresolved."""
    return sources.resolved(operand(setting), setting.path)


def varies(setting: Setting) -> bool:
    value = operand(setting)
    return isinstance(value, substitution.Template) and value.follows_author


def operand(rule: Rule) -> Any:
    """Return a rule's value, or the value inside its bound or override."""
    value = rule.value
    return value.limit if isinstance(value, Bound) else value.value if isinstance(value, Override) else value


def adjust(setting: Setting, value: Any, sources: Sources) -> Any:
    """Return the value as a bound or an override leaves it. Raises Unresolved."""
    bound, path = setting.value, setting.path
    if isinstance(bound, Override):
        return None if value is None else demand(setting, sources)
    limit = demand(setting, sources)
    edge = quantities.parse(limit)
    amount: quantities.Amount | float | None
    if value is None:
        amount = None if bound.follows else _implied(path, sources)
    elif (amount := quantities.parse(value)) is None:
        return limit  # What we cannot read must not get past.
    elif amount == 0 and path[-2:-1] == ("limits",):
        amount = _unlimited(path, sources)  # The kubelet takes a limit of zero for none.
    if amount is None or edge is None:
        return value
    return limit if (amount > edge if bound.upper else amount < edge) else value


def mirror(settings: list[Setting], value: Any, winner: Rule | None) -> tuple[Setting, Any] | None:
    """Return the mirror that an image or an image volume goes to, and the value there."""
    if not isinstance(value, dict):
        return _mirror(settings, value, winner)
    found = _mirror(settings, paths.get(value, _VOLUME_IMAGE), winner)
    return found and (found[0], paths.put(value, _VOLUME_IMAGE, found[1]))


def _mirror(settings: list[Setting], image: str | None, winner: Rule | None) -> tuple[Setting, str] | None:
    """Return the mirror that an image goes to, and the image there. The platform's mirrors come first.

    A team's mirror leaves alone what the platform has placed, and its result goes through the platform's.
    """
    if not is_teams(settings[-1].policy):
        return _longest_mirror(settings, image)
    platforms = [each for each in settings if not is_teams(each.policy)]
    if found := _longest_mirror(platforms, image):
        return found
    if winner is not None and is_binding(winner) and not is_teams(winner.policy):
        return None
    if any(images.under(images.qualified(image or ""), each.value.target) for each in platforms):
        return None
    found = _longest_mirror(settings[len(platforms) :], image)
    return found and (_longest_mirror(platforms, found[1]) or found)


def _longest_mirror(settings: list[Setting], image: str | None) -> tuple[Setting, str] | None:
    found = (
        images.mirrored(image, [(each.value.prefix, each.value.target) for each in settings])
        if image
        else None
    )
    return found and (settings[found[0]], found[1])


def _implied(path: Path, sources: Sources) -> quantities.Amount | float | None:
    if (filler := sources.part.type.filled_in.get(path)) is not None:
        return quantities.parse(filler)
    if path == ("idleTimeoutSeconds",) and sources.part.type is WORKER:
        return None  # The group follows the cluster.
    if (limit := limit_of(path)) and (given := paths.get(sources.draft, limit)) is not None:
        return quantities.parse(given) or 0
    if (default := _from_limit_range(path, sources)) is not None:
        return quantities.parse(default)
    if path[-2:-1] == ("limits",):
        return _unlimited(path, sources)
    if path[0] == "resources":
        return None  # KubeRay takes these from the container.
    return _IMPLIED.get(path[-1], 0)


def _unlimited(path: Path, sources: Sources) -> quantities.Amount | float:
    """Return how much a container with no limit of its own can use."""
    if (shared := pod_limit_of(path)) and (amount := quantities.parse(paths.get(sources.draft, shared))):
        return amount
    return math.inf if path[-1] in resources.STANDARD else 0


def _from_limit_range(path: Path, sources: Sources) -> Any:
    """Return what the namespace will give a container that leaves out this limit or request."""
    if path[-3:-2] != ("resources",) or path[-4:-3] == ("spec",):
        return None
    defaults = (each.defaults[str(path[-2])] for each in sources.context.namespace.limit_ranges)
    return next((each[str(path[-1])] for each in defaults if path[-1] in each), None)
