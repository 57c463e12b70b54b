"""Judges an edit of a policy resource, or of the ConfigMap of policy files, before it is stored."""

import json
from dataclasses import dataclass, field, replace

from packaging.version import InvalidVersion, Version

from webhook.documents import paths
from webhook.documents.names import LAST_APPLIED
from webhook.documents.paths import Json
from webhook.policy import definitions, linter, loader, resources, team_limits
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.definitions import Definition, Key
from webhook.policy.model import Policy, Problem
from webhook.policy.resources import Resource

_RELEASE_LABEL = ("metadata", "labels", "app.kubernetes.io/version")


@dataclass(frozen=True)
class Existing:
    """What an edited resource has to fit in with."""

    files: list[Definition]
    resources: list[Key]
    in_force: tuple[Policy, ...]
    crds: Crds = field(default_factory=dict)


@dataclass(frozen=True)
class Verdict:
    """The edit is refused if there are errors."""

    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def of_resource(new: Json, old: Json | None, existing: Existing) -> Verdict:
    resource = Resource.of(new)
    # A broken policy must still be able to lose its finalizers, or to get a label.
    if old is not None and Resource.of(old).text == resource.text:
        return Verdict()
    defined = definitions.define(definitions.from_text(resource.text, resource.origin), crds=existing.crds)
    if isinstance(defined, list):
        return Verdict(errors=defined)
    if errors := _lost_by_kubectl(new, old, resource, existing.crds):
        return Verdict(errors=errors)
    namespace = resource.key[1].namespace
    keys = (*existing.resources, *(each.key for each in existing.files))
    others = {key for key in keys if key[1].namespace == namespace}
    if namespace and old is None and len(others - {resource.key}) >= team_limits.MAX_POLICIES:
        return Verdict(errors=[Problem(resource.origin, 0, "", team_limits.too_many(namespace))])
    # A clash is no error, because moving a policy from a file to a resource without a gap needs both at once.
    clashes = [
        Problem(resource.origin, 0, "metadata.name", resources.clash(each))
        for each in existing.files
        if each.key == resource.key
    ]
    return Verdict(warnings=[*clashes, *_lint(defined, existing.in_force)])


def _lost_by_kubectl(new: Json, old: Json | None, resource: Resource, crds: Crds) -> list[Problem]:
    """Check the text that `kubectl apply` was given. It drops nulls, such as `namespaces:` with no items."""
    path = ("metadata", "annotations", LAST_APPLIED)
    if (text := paths.get(new, path)) in (None, paths.get(old or {}, path)):
        return []
    try:
        spec = json.loads(text)["spec"]
    except ValueError, KeyError, TypeError:
        return []
    applied = resource.with_spec(spec)
    if applied == resource.text:
        return []
    defined = definitions.define(definitions.from_text(applied, resource.origin), crds=crds)
    return defined if isinstance(defined, list) else []


def _lint(defined: Definition, in_force: tuple[Policy, ...]) -> list[Problem]:
    """Return the warnings that concern one resource. A policy is compared only with those of its own tier."""
    alone, own = definitions.policy_set([defined]), defined.key[1]
    if alone.policies:
        in_force = tuple(each for each in in_force if each.id.namespace == own.namespace and each.id != own)
    warnings = linter.lint(replace(alone, policies=(*alone.policies, *in_force)))
    origin = defined.compiled.file
    return [each for each in warnings if each.file == origin or f"({origin})" in each.message]


def of_config_map(new: Json, old: Json | None, release: str, crds: Crds = NO_CRDS) -> Verdict:
    """Refuse only the problems that the edit adds, so that a broken file blocks no other change."""
    contents, before = loader.config_map_files(new), loader.config_map_files(old or {})
    warnings = loader.misnamed_keys(new)
    if contents == before:
        return Verdict(warnings=warnings)
    files, earlier = loader.read(contents, crds=crds), loader.read(before, crds=crds)
    known = {(each.file, each.field, each.message) for each in earlier.problems}
    problems = [*files.problems, *loader.emptied(files, earlier.empty)]
    added = [each for each in problems if (each.file, each.field, each.message) not in known]
    if added and not _is_later(paths.get(new, _RELEASE_LABEL), release):
        return Verdict(errors=added)
    return Verdict(
        warnings=[*warnings, *(problems or linter.lint(definitions.policy_set(files.definitions)))]
    )


def _is_later(label: str | None, release: str) -> bool:
    """Whether the ConfigMap comes with an upgrade. Its files may then use fields that this release lacks."""
    try:
        return Version(label or "0") > Version(release)
    except InvalidVersion:
        return False
