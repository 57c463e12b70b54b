"""Judges one workload by one `require` or `warn` block. Only `rules` go through CEL."""

import glob
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final

from packaging.specifiers import SpecifierSet

from webhook.documents import images, quantities
from webhook.documents.image_globs import ImageGlobs, Reference
from webhook.documents.paths import EMPTY, Json
from webhook.engine.require.workload import Workload
from webhook.policy import cel, substitution
from webhook.policy.requirements import Images, Requirements, Rule
from webhook.workloads import extents, versions
from webhook.workloads.extents import Extent
from webhook.workloads.kinds import raycronjob

ALWAYS_WORSE = math.nan
"""A degree that no other is at least, so that an update is never let through for it."""

_MOST_NAMED = 4
_LONGEST_IMAGE = 200
_CONTAINER_LISTS: Final = ("containers", "initContainers", "ephemeralContainers")


@dataclass(frozen=True, slots=True)
class Violation:
    requirement: str
    """Such as `totals[cpu]`. It is the same for an object before and after an update."""
    reason: str
    degree: float | quantities.Amount = 0
    """An update that raises this makes the violation worse."""


def violations(requirements: Requirements, workload: Workload) -> list[Violation]:
    found: list[Violation] = []
    if requirements.ray_version is not None:
        found += workload.target.cache.get(_ray_version, requirements, workload.ray_version())
    for key in requirements.labels:
        if not workload.subject.labels().get(key):
            found.append(Violation(f"labels[{key}]", _missing_label(key, workload)))
    if requirements.images:
        found += _images(requirements.images, workload)
    if requirements.totals:
        totals = extents.totals(workload.extents(), at_most=True)
        for resource, limit in requirements.totals.items():
            if (total := totals.get(resource)) and (excess := _total(resource, total, limit, workload)):
                found.append(Violation(f"totals[{resource}]", excess, total))
    for rule in requirements.rules:
        if broken := _rule(rule, workload):
            found.append(broken)
    return found


def _missing_label(key: str, workload: Workload) -> str:
    if workload.target.parent is raycronjob.KIND:
        return f"the label {key} is required, and a RayCronJob cannot label its jobs; a RayJob policy has to"
    return f"the label {key} is required; add it under metadata.labels"


def _ray_version(requirements: Requirements, version: versions.Version | None) -> tuple[Violation, ...]:
    allowed = requirements.ray_version or SpecifierSet()
    if version is None:
        reason = f"Ray must be {allowed}, and its version is unknown; set rayVersion beside the head group"
        return (Violation("rayVersion", reason, math.inf),)
    if allowed.contains(shown := versions.show(version)):
        return ()
    missed = (versions.stated(clause.version) for clause in allowed if not clause.contains(shown))
    distance = max(abs(_ordinal(version) - _ordinal(each or version)) for each in missed)
    return (Violation("rayVersion", f"Ray is {shown}, and must be {allowed}", distance),)


def _ordinal(version: versions.Version) -> int:
    major, minor, patch = version
    return (major * 10_000 + minor) * 10_000 + patch


def _images(allowed: Images, workload: Workload) -> Iterator[Violation]:
    try:
        sources = allowed.fixed_sources or ImageGlobs(_glob(each, workload) for each in allowed.sources)
    except substitution.Unresolved as error:
        yield Violation("images", f"the allowed images are not known, because {error}")
        return
    for image, places in _images_of(workload.extents()).items():
        reference = Reference(image[: images.LONGEST])
        flaws = []
        if sources.patterns and (len(image) > images.LONGEST or reference not in sources):
            flaws.append(f"must come from {' or '.join(sources.patterns)}")
        if reference.tag and allowed.refused_tags.match(reference.tag):
            flaws.append(
                f"must not have the tag {reference.tag[:_LONGEST_IMAGE]}; name a version or a digest"
            )
        if flaws:
            reason = f"image {image[:_LONGEST_IMAGE]} in {_some(list(places))} {' and '.join(flaws)}"
            yield Violation(f"images[{image}]", reason, len(places))


def _glob(source: Any, workload: Workload) -> str:
    """Fill in a glob. What is substituted is only text, whatever characters it has."""
    if isinstance(source, substitution.Template):
        return str(source.resolve(workload.sources(), escape=glob.escape))
    return str(source)


def _images_of(all_pods: list[Extent]) -> dict[str, dict[str, None]]:
    """Return each image that will run, with the titles of the pods that have it."""
    found: dict[str, dict[str, None]] = {}
    for pods in all_pods:
        for key in _CONTAINER_LISTS:
            containers: list[Json] = pods.spec.get(key) or []
            for container in containers:
                if image := container.get("image"):
                    found.setdefault(image, {})[pods.title] = None
        for volume in pods.spec.get("volumes") or ():
            if image := (volume.get("image") or EMPTY).get("reference"):
                found.setdefault(image, {})[pods.title] = None
    return found


def _total(resource: str, total: quantities.Amount, stated: Any, workload: Workload) -> str | None:
    try:
        limit = quantities.parse(workload.resolved(stated)) or 0
    except substitution.Unresolved as error:
        return f"the limit on {resource} is not known, because {error}"
    return _excess(resource, total, limit, workload.extents()) if total > limit else None


def _excess(
    resource: str, total: quantities.Amount, limit: quantities.Amount, all_pods: Sequence[Extent]
) -> str:
    users = sorted(
        (pods for pods in all_pods if pods.most(resource) > 0), key=lambda pods: -pods.most(resource)
    )
    allowed = f"the limit is {quantities.show(limit)}"
    if unbounded := [pods.title for pods in users if pods.unbounded]:
        return f"{resource} can grow without end, and {allowed}; set maxReplicas in {_some(unbounded)}"
    shares = _some([_share(resource, pods) for pods in users])
    advice = "lower maxReplicas" if any(pods.max_replicas > 1 for pods in users) else "ask for less"
    return f"{resource} can reach {quantities.show(total)} ({shares}), and {allowed}; {advice}"


def _share(resource: str, pods: Extent) -> str:
    factors = [f"maxReplicas {pods.max_replicas}"] if pods.max_replicas > 1 else []
    factors += [f"{pods.hosts} hosts"] if pods.hosts > 1 else []
    if resource != extents.PODS or not factors:
        factors.append(quantities.show(pods.each(resource)))
    return f"{pods.title}: {' x '.join(factors)}"


def _some(texts: list[str]) -> str:
    more = len(texts) - _MOST_NAMED
    return ", ".join(texts[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _rule(rule: Rule, workload: Workload) -> Violation | None:
    try:
        if workload.sources().context.subject().holds(rule.check):
            return None
    except cel.CelError as error:
        return Violation(f"rules[{rule.name}]", f"rule {rule.name} cannot be checked: {error}")
    try:
        message = workload.resolved(rule.message)
    except substitution.Unresolved:
        message = substitution.source_of(rule.message)
    return Violation(f"rules[{rule.name}]", f"{message.strip().removesuffix('.')} (rule {rule.name})")
