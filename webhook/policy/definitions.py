"""One policy or exception as someone wrote it, in a file or as a resource, and what it compiles to."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

from webhook.documents.names import LAST_APPLIED
from webhook.documents.paths import Json
from webhook.documents.reader import Document
from webhook.policy import compiler, exceptions, grammar, team_limits
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.model import Policy, PolicyException, PolicyId, PolicySet, Problem

KINDS = (grammar.KIND, grammar.TEAM_KIND, exceptions.KIND)

Key = tuple[str, PolicyId]
"""A kind and a name. Two definitions with the same key clash."""

# What `kubectl get -o yaml` prints beside the text that was applied.
_SERVER_METADATA = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "generateName"),
    *("finalizers", "ownerReferences", "deletionTimestamp", "deletionGracePeriodSeconds"),
)


@dataclass(frozen=True, slots=True, eq=False)
class Definition:
    """A document that loads."""

    key: Key
    text: bytes
    """The document as JSON, which is the same for a file and a resource that mean the same."""
    compiled: Policy | PolicyException


def define(
    document: Document, namespace: str | None = None, crds: Crds = NO_CRDS
) -> Definition | list[Problem]:
    """Compile one document by itself. A team's policy that names no namespace gets `namespace`."""
    if not isinstance(document.value, dict) or not _is_ours(document.value):
        message = (
            f"this is not a policy, which has apiVersion: {grammar.API_VERSION} and kind: {grammar.KIND}"
        )
        return [Problem(document.file, document.line(()), "", message)]
    # The API server sorts a resource's keys, so their order must not matter in a file either.
    document = document.with_value(json.loads(to_text(as_written(document.value, namespace))))
    try:
        compiled = _compile(document, crds)
    except Exception as error:
        # Any team can hand every replica a document, so even a fault of ours has to stay with that one.
        return [Problem(document.file, document.line(()), "", f"raypolicy failed to compile it: {error!r}")]
    if isinstance(compiled, list):
        return compiled
    value = document.value
    metadata = identity(value)
    return Definition(
        (value["kind"], PolicyId(**metadata)), to_text(value | {"metadata": metadata}), compiled
    )


def identity(manifest: Json) -> dict[str, str]:
    """Return the part of a valid document's metadata that matters to us."""
    metadata = manifest["metadata"]
    return {field: metadata[field] for field in ("name", "namespace") if metadata.get(field)}


def to_text(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def from_text(text: bytes, origin: str) -> Document:
    """Return a document that has no lines. Messages name it by `origin`."""
    return Document.unplaced(json.loads(text), origin)


def as_written(manifest: Json, namespace: str | None = None) -> Json:
    """Take out what the API server and kubectl add to a resource, and fill in a team's namespace."""
    value = {key: inner for key, inner in manifest.items() if key != "status"}
    if not isinstance(value.get("metadata"), dict):
        return value
    metadata = {key: inner for key, inner in value["metadata"].items() if key not in _SERVER_METADATA}
    if isinstance(metadata.get("annotations"), dict):
        metadata["annotations"] = {k: v for k, v in metadata["annotations"].items() if k != LAST_APPLIED}
    if namespace and value.get("kind") == grammar.TEAM_KIND and not metadata.get("namespace"):
        metadata["namespace"] = namespace
    return value | {"metadata": metadata}


def revision(definitions: Iterable[Definition]) -> str:
    """Return a hash of what definitions say, whatever their order, source and comments."""
    return hashlib.sha256(b"\n".join(sorted(each.text for each in definitions))).hexdigest()[:12]


def policy_set(definitions: list[Definition], empty_files: Iterable[str] = ()) -> PolicySet:
    return PolicySet(
        policies=tuple(each.compiled for each in definitions if isinstance(each.compiled, Policy)),
        exceptions=tuple(each.compiled for each in definitions if isinstance(each.compiled, PolicyException)),
        revision=revision(definitions),
        empty_files=list(empty_files),
    )


def _is_ours(value: Json) -> bool:
    return value.get("kind") in KINDS or str(value.get("apiVersion")).startswith("raypolicy.io/")


def _compile(document: Document, crds: Crds) -> Policy | PolicyException | list[Problem]:
    kind = document.value.get("kind")
    if kind == exceptions.KIND:
        exception, flaws = exceptions.compile_exception(document)
        return compiler.problems(document, flaws) if flaws or exception is None else exception
    if kind != grammar.TEAM_KIND:
        return compiler.compile_policy(document, crds)
    # The size comes first, because it also bounds the time that compiling takes.
    if flaws := team_limits.size_flaws(document.value.get("spec")):
        return compiler.problems(document, flaws)
    policy = compiler.compile_policy(document, crds)
    if isinstance(policy, Policy) and (flaws := team_limits.expression_flaws(policy)):
        return compiler.problems(document, flaws)
    return policy
