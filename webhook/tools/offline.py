"""Does offline what the API server would: builds the request for a manifest, and applies the patch."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal

from webhook.documents import patches, paths
from webhook.documents.paths import Json
from webhook.documents.reader import Document, ReadError
from webhook.engine import Outcome, Request
from webhook.policy import kuberay, validation
from webhook.tools import inputs
from webhook.workloads.namespaces import DEFAULT_NAMESPACE, Snapshot

_RAY_KINDS = {kind.lower() for kind in kuberay.OBJECTS if kind != "Pod"}

Decide = Callable[[Request], Outcome]
Identity = tuple[str, str, str]


@dataclass(frozen=True)
class Preview:
    """A manifest and what policy makes of it. There is no outcome for a kind that is not ours."""

    document: Document
    namespace: str = ""
    outcome: Outcome | None = None
    operation: Literal["CREATE", "UPDATE", "STORED"] = "CREATE"

    @property
    def title(self) -> str:
        metadata = self.document.value.get("metadata")
        name = (metadata.get("name") or metadata.get("generateName")) if isinstance(metadata, dict) else None
        return f"{self.document.value['kind']} " + "/".join(filter(None, (self.namespace, str(name or ""))))

    @property
    def denial(self) -> str | None:
        return self.outcome.denial if self.outcome else None

    @cached_property
    def warnings(self) -> list[str]:
        if self.outcome:
            return self.outcome.warnings
        return [miss] if (miss := near_miss(self.document.value)) else []

    @cached_property
    def patch(self) -> list[Json]:
        return self.outcome.patch if self.outcome else []

    @cached_property
    def result(self) -> Json:
        return patches.apply(self.document.value, self.patch)


@dataclass(frozen=True)
class Caller:
    """Who sends the requests, and when."""

    user: str = ""
    is_operator: bool = False
    now: float = field(default_factory=time.time)


class Previewer:
    """Decides manifests. One whose kind, namespace and name are among the `stored` is an UPDATE."""

    def __init__(
        self,
        decide: Decide,
        namespaces: Snapshot,
        namespace: str | None = None,
        stored: Iterable[Document] = (),
        *,
        default: str = DEFAULT_NAMESPACE,
        caller: Caller | None = None,
    ) -> None:
        self._caller = caller or Caller()
        self._default = default
        self._decide = decide
        self._named = cache(namespaces.named)
        self._namespace = namespace
        self._stored = {self._identity(each): each for each in stored if is_ours(each.value)}

    def preview(self, document: Document, *, recall: bool = False) -> Preview:
        """With `recall`, a cluster that came from an API server is shown as it is, and not as a new one."""
        if not is_ours(document.value):
            return Preview(document)
        _, name, _ = identity = self._identity(document)
        if self._namespace not in (None, name):
            message = f"this object is in namespace {name}, but the namespace given is {self._namespace}"
            raise ReadError(document.file, document.line(["metadata", "namespace"]), message)
        namespace = self._named(name)
        stored = self._stored.get(identity)
        old = as_received(stored, name) if stored else None
        new, caller = as_received(document, name), self._caller
        if recall and old is None and new["kind"] == "RayCluster" and new["metadata"].get("uid"):
            # An update that changes nothing is not evaluated, so this one changes an annotation.
            touched = paths.put(new, paths.annotation("raypolicy.io/explain"), "true")
            request = Request(touched, namespace, new, by_operator=True, now=caller.now)
            return Preview(document, name, self._decide(request), "STORED")
        request = Request(
            new, namespace, old, _uid(new), caller.user, by_operator=caller.is_operator, now=caller.now
        )
        outcome = self._decide(request)
        return Preview(document, name, outcome, "UPDATE" if old else "CREATE")

    def _identity(self, document: Document) -> Identity:
        metadata = inputs.metadata(document)
        if not (metadata.get("name") or metadata.get("generateName")):
            raise ReadError(document.file, document.line(["metadata"]), "metadata.name is required")
        namespace = metadata.get("namespace") or self._namespace or self._default
        return document.value["kind"], namespace, metadata.get("name") or metadata["generateName"]


def is_ours(manifest: Json) -> bool:
    """Whether policy covers this kind. Another API group may have a kind of the same name."""
    return manifest["apiVersion"] in kuberay.API_VERSIONS.get(manifest["kind"], ())


def near_miss(manifest: Json) -> str | None:
    """Say why an object that looks like Ray's is not, since it would otherwise pass through unnoticed."""
    kind, version = manifest["kind"], manifest["apiVersion"]
    if is_ours(manifest) or not (version.lower().startswith("ray.io") or kind.lower() in _RAY_KINDS):
        return None
    hint = "" if kind in kuberay.OBJECTS else validation.suggestion(kind, kuberay.OBJECTS)
    return f"no policy covers {version} {kind}{hint}"


def as_received(document: Document, namespace: str) -> Json:
    inputs.check(document, kuberay.OBJECTS[document.value["kind"]])
    received: Json = paths.put(document.value, ("metadata", "namespace"), namespace)
    return received


def _uid(manifest: Json) -> str:
    """Stand in for the request's uid, from which a generated name is completed."""
    return hashlib.sha256(json.dumps(manifest["metadata"], sort_keys=True).encode()).hexdigest()[:32]
