"""Audits many objects: it gives each cluster its pods, and passes over what no policy concerns."""

from collections import defaultdict
from dataclasses import replace

import msgspec

from webhook.audit import auditor, exceptions
from webhook.audit.exceptions import ExceptionUse
from webhook.audit.findings import Finding
from webhook.documents.paths import Json
from webhook.engine import Engine
from webhook.workloads.namespaces import Namespace


class Audit:
    """Takes stored objects one at a time. Pods have to come before their clusters."""

    def __init__(self, engine: Engine, now: float) -> None:
        self.engine, self._now = engine, now
        self._namespaces: dict[str, Namespace] = {}
        self._findings: list[Finding] = []
        # Pods are kept encoded, since a large fleet has tens of thousands.
        self._nodes: defaultdict[str, list[tuple[bytes, Namespace]]] = defaultdict(list)

    def add(self, stored: Json, namespace: Namespace, *, opted_in: bool) -> None:
        kind = stored["kind"]
        self._namespaces[namespace.name] = namespace
        # A cluster outside raypolicy's reach is listed, so that an admin sees what opting in would do.
        if not (opted_in or kind == "RayCluster"):
            return
        nodes = self._nodes.pop(stored["metadata"].get("uid"), [])
        if not auditor.is_active(stored):
            return
        if kind == "Pod" and (uid := auditor.cluster_uid(stored)):
            slim = stored | {"metadata": stored["metadata"] | {"managedFields": None}, "status": None}
            self._nodes[uid].append((msgspec.json.encode(slim), namespace))
            return
        pods = [msgspec.json.decode(data) for data, _ in nodes]
        finding = auditor.examine(self.engine, stored, namespace, self._now, pods)
        self._keep(finding if opted_in else replace(finding, state="opted-out"))

    def findings(self) -> list[Finding]:
        """Return what was found, in order. A pod whose cluster never came is judged as a plain pod."""
        for data, namespace in (each for pods in self._nodes.values() for each in pods):
            self._keep(auditor.examine(self.engine, msgspec.json.decode(data), namespace, self._now))
        self._nodes.clear()
        return sorted(
            self._findings, key=lambda each: (each.namespace, each.kind != "RayCluster", each.kind, each.name)
        )

    def exceptions(self, *, everywhere: bool) -> list[ExceptionUse]:
        """Return how the exceptions stand: all of them, or those that reach a namespace that was audited."""
        listed = (
            each
            for each in self.engine.policy_set.exceptions
            if everywhere or not all(map(each.match.namespace_failure, self._namespaces.values()))
        )
        return exceptions.uses(listed, self._findings, self._now)

    def _keep(self, finding: Finding) -> None:
        if finding.is_listed:
            self._findings.append(finding)
