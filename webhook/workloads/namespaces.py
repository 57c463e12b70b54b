"""What policies can see of a namespace, and what the API server's own admission will do to its pods."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from webhook.documents.names import LAST_APPLIED
from webhook.documents.paths import Json
from webhook.workloads import classes, limit_ranges
from webhook.workloads.classes import Classes, PriorityClass, RuntimeClass
from webhook.workloads.limit_ranges import LimitRange

OPT_IN_LABEL = "raypolicy.io/enabled"
DEFAULT_NAMESPACE = "default"

APIS = {
    "Namespace": "v1/namespaces",
    "LimitRange": limit_ranges.API,
    "PriorityClass": classes.PRIORITY_API,
    "RuntimeClass": classes.RUNTIME_API,
}
"""The kinds that a `Namespace` is made from."""

_NO_CLASSES = Classes()


@dataclass(frozen=True, slots=True)
class Namespace:
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    limit_ranges: tuple[LimitRange, ...] = ()
    classes: Classes = _NO_CLASSES
    """The whole cluster's. All namespaces share one instance."""

    @classmethod
    def of(cls, manifest: Json) -> Self:
        """Read a Namespace manifest, adding the name label as the API server does."""
        metadata = manifest["metadata"]
        name = metadata["name"]
        labels = {**(metadata.get("labels") or {}), "kubernetes.io/metadata.name": name}
        annotations = metadata.get("annotations") or {}
        # kubectl's copy of the whole manifest would double the size of every cached namespace.
        return cls(name, labels, {key: text for key, text in annotations.items() if key != LAST_APPLIED})

    def under(self, ranges: Iterable[LimitRange], known: Classes) -> Self:
        """Return the namespace with its LimitRanges and the cluster's classes."""
        return replace(self, limit_ranges=tuple(sorted(ranges, key=lambda each: each.name)), classes=known)

    @property
    def opted_in(self) -> bool:
        return self.labels.get(OPT_IN_LABEL) == "true"

    def manifest(self) -> Json:
        metadata = {"name": self.name, "labels": dict(self.labels), "annotations": dict(self.annotations)}
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


UNKNOWN = Namespace("")
"""Stands in where a pod's size does not matter, or nothing is known of its namespace."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A cluster's namespaces at one moment, for work that has no watch on them."""

    listed: Mapping[str, Namespace] = field(default_factory=dict)
    classes: Classes = _NO_CLASSES

    @classmethod
    def of(cls, manifests: Iterable[Json], *, complete: Iterable[str] = ()) -> Self:
        """Read Namespaces, LimitRanges, PriorityClasses and RuntimeClasses, passing over other kinds.

        A class counts as missing only if the manifests hold others of its kind, or if that kind is named as
        `complete`.
        """
        found: dict[str, list[Json]] = {kind: [] for kind in complete}
        for manifest in filter(is_fact, manifests):
            found.setdefault(manifest["kind"], []).append(manifest)
        priorities = {
            each["metadata"]["name"]: PriorityClass.of(each) for each in found.get("PriorityClass", ())
        }
        runtimes = {each["metadata"]["name"]: RuntimeClass.of(each) for each in found.get("RuntimeClass", ())}
        known = Classes(
            classes.BUILT_IN | priorities if "PriorityClass" in found else None,
            runtimes if "RuntimeClass" in found else None,
        )
        ranges: dict[str, list[LimitRange]] = {}
        for manifest in found.get("LimitRange", ()):
            name = manifest["metadata"].get("namespace") or DEFAULT_NAMESPACE
            ranges.setdefault(name, []).append(LimitRange.of(manifest))
        listed = (*map(_bare, ranges), *map(Namespace.of, found.get("Namespace", ())))
        return cls({each.name: each.under(ranges.get(each.name, ()), known) for each in listed}, known)

    def named(self, name: str) -> Namespace:
        """Return a listed namespace, or else one with only the label that the API server gives to all."""
        return self.listed.get(name) or _bare(name).under((), self.classes)


def is_fact(manifest: Json) -> bool:
    """Whether a `Snapshot` has a use for a manifest."""
    return bool(APIS.get(manifest["kind"], "").rpartition("/")[0] == manifest["apiVersion"])


def _bare(name: str) -> Namespace:
    return Namespace.of({"metadata": {"name": name}})
