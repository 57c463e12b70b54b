"""Policies as custom resources, and the one set that they make together with the files."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.policy import definitions, exceptions, fail_closed, grammar, team_limits
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.definitions import Definition, Key
from webhook.policy.model import PolicyId, PolicySet, Problem

PLURALS = {
    grammar.KIND: "raypolicies",
    grammar.TEAM_KIND: "namespacedraypolicies",
    exceptions.KIND: "raypolicyexceptions",
}
APIS = {kind: f"{grammar.API_VERSION}/{plural}" for kind, plural in PLURALS.items()}

LAST_GOOD = "lastGoodSpec"
"""The field of `status` that holds the last `spec` that loaded, as JSON text."""
COUNTS = "objects"
"""The field of `status` that counts the stored objects which a policy or an exception concerns."""


@dataclass(frozen=True, slots=True)
class Resource:
    """What loading needs of a resource."""

    key: Key
    created: str
    text: bytes
    last_good_spec: str

    @classmethod
    def of(cls, manifest: Json) -> Resource:
        name = definitions.identity(manifest)
        text = definitions.to_text(definitions.as_written(manifest) | {"metadata": name})
        last_good = paths.get(manifest, ("status", LAST_GOOD))
        return cls(
            (manifest["kind"], PolicyId(**name)),
            manifest["metadata"].get("creationTimestamp") or "",
            text,
            last_good if isinstance(last_good, str) else "",
        )

    def with_spec(self, spec: object) -> bytes:
        """Return the text of the same resource with another spec, and with no stray keys beside that."""
        whole = json.loads(self.text)
        return definitions.to_text(
            {key: whole[key] for key in ("apiVersion", "kind", "metadata")} | {"spec": spec}
        )

    @property
    def origin(self) -> str:
        """What a message has in place of a file's name."""
        return f"{self.key[0]} {self.key[1]}"


@dataclass(frozen=True, slots=True, eq=False)
class Loaded:
    resource: Resource
    problems: list[Problem]
    in_force: Definition | None
    """Its own definition, or else its last good version, or else a stand-in that denies."""
    is_stand_in: bool = False

    def stands_for(self, resource: Resource) -> bool:
        """Whether loading this later state of the resource would give the same."""
        mine = self.resource
        same_text = (mine.text, mine.created) == (resource.text, resource.created)
        return same_text and (not self.problems or mine.last_good_spec == resource.last_good_spec)

    def spec_text(self) -> str:
        return definitions.to_text(json.loads(self.resource.text).get("spec")).decode()


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why a resource is not in force as it is written: the reason and message of its Ready condition."""

    reason: str
    message: str


def load(resource: Resource, crds: Crds = NO_CRDS) -> Loaded:
    document = definitions.from_text(resource.text, resource.origin)
    defined = definitions.define(document, crds=crds)
    if isinstance(defined, Definition):
        return Loaded(resource, [], defined)
    if earlier := _last_good(resource, crds):
        return Loaded(resource, defined, earlier)
    stand_in = fail_closed.stand_in(document.value, defined[0])
    return Loaded(resource, defined, stand_in, is_stand_in=stand_in is not None)


def _last_good(resource: Resource, crds: Crds) -> Definition | None:
    try:
        spec = json.loads(resource.last_good_spec)
    except ValueError, RecursionError:
        return None
    origin = f"{resource.origin} (last good version)"
    defined = definitions.define(definitions.from_text(resource.with_spec(spec), origin), crds=crds)
    return defined if isinstance(defined, Definition) else None


def combine(
    from_files: list[Definition], resources: Iterable[Loaded]
) -> tuple[PolicySet, dict[Key, Refusal]]:
    """Return all that is in force, and the resources that are not. Files win, then older resources."""
    files = {each.key: each for each in from_files}
    chosen = list(from_files)
    counts = Counter(policy_id.namespace for _, policy_id in files)
    refusals = {}
    for loaded in sorted(resources, key=lambda each: (each.resource.created, each.resource.key[1].name)):
        key = loaded.resource.key
        namespace = key[1].namespace
        if key in files:
            refusals[key] = Refusal("NameClash", clash(files[key]))
        elif namespace and counts[namespace] >= team_limits.MAX_POLICIES:
            refusals[key] = Refusal("TooManyPolicies", team_limits.too_many(namespace))
        else:
            counts[namespace] += 1
            if loaded.in_force:
                chosen.append(loaded.in_force)
            if loaded.problems:
                refusals[key] = Refusal("Invalid", _invalid(loaded))
    return definitions.policy_set(chosen), refusals


def clash(file: Definition) -> str:
    return f"the policy file {file.compiled.file} defines the same name, and wins; rename or remove one"


def _invalid(loaded: Loaded) -> str:
    if loaded.is_stand_in:
        effect = "It has no last good version, so what it would match is denied"
    else:
        effect = "Its last good version stays in force" if loaded.in_force else "It is not in force"
    listed = "; ".join(": ".join(filter(None, (each.field, each.message))) for each in loaded.problems[:10])
    return f"{effect}: {listed[:2000]}"
