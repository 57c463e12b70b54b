"""Watches what the API server's own admission reads: LimitRanges, PriorityClasses and RuntimeClasses."""

import asyncio
from collections.abc import Callable
from typing import Any

from webhook.cluster import client
from webhook.cluster.informers import Informer
from webhook.workloads import classes, limit_ranges
from webhook.workloads.classes import Classes, PriorityClass, RuntimeClass
from webhook.workloads.limit_ranges import LimitRange
from webhook.workloads.namespaces import Namespace


class AdmissionFacts:
    def __init__(self, connection: client.Client) -> None:
        self.listeners: list[Callable[[str | None], None]] = []
        """Called with a namespace whose pods may now have another size, or with None for all of them."""
        self._ranges = Informer(connection, client.path(limit_ranges.API), LimitRange.of, self._range_changed)
        self._priorities = Informer(
            connection, client.path(classes.PRIORITY_API), PriorityClass.of, self._classes_changed
        )
        self._runtimes = Informer(
            connection, client.path(classes.RUNTIME_API), RuntimeClass.of, self._runtime_changed
        )
        self._informers: dict[str, Informer[Any]] = {
            "LimitRanges": self._ranges,
            "PriorityClasses": self._priorities,
            "RuntimeClasses": self._runtimes,
        }
        self._ranges_by_namespace: dict[str, dict[str, LimitRange]] = {}
        self._classes: Classes | None = None
        self._completed: dict[str, tuple[Namespace, Namespace]] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for informer in self._informers.values():
                group.create_task(informer.run())

    def waiting_for(self) -> list[str]:
        return [
            f"the list of {kind}"
            for kind, informer in self._informers.items()
            if not informer.synced.is_set()
        ]

    async def synced(self) -> None:
        for informer in self._informers.values():
            await informer.synced.wait()

    def completed(self, namespace: Namespace) -> Namespace:
        """Return a namespace with its facts, as the same instance for as long as nothing changes."""
        given, result = self._completed.get(namespace.name, (None, namespace))
        if given is not namespace:
            result = self.added_to(namespace)
            if not self.waiting_for():
                self._completed[namespace.name] = namespace, result
        return result

    def added_to(self, namespace: Namespace) -> Namespace:
        """Return a namespace with its facts, without remembering it."""
        if self.waiting_for():
            return namespace  # A class that is not listed yet must not count as missing.
        if self._classes is None:
            self._classes = Classes(dict(self._priorities.items), dict(self._runtimes.items))
        return namespace.under(self._ranges_by_namespace.get(namespace.name, {}).values(), self._classes)

    def forget(self, namespace: str) -> None:
        self._completed.pop(namespace, None)

    def _range_changed(self, key: str, _: LimitRange | None) -> None:
        namespace = key.partition("/")[0]
        ranges = self._ranges_by_namespace.setdefault(namespace, {})
        if key in self._ranges.items:
            ranges[key] = self._ranges.items[key]
        else:
            del ranges[key]
        if not ranges:
            del self._ranges_by_namespace[namespace]
        self.forget(namespace)
        self._announce(namespace)

    def _classes_changed(self, *_: object) -> None:
        self._classes = None
        self._completed.clear()

    def _runtime_changed(self, *_: object) -> None:
        self._classes_changed()
        self._announce(None)

    def _announce(self, namespace: str | None) -> None:
        for listener in self.listeners:
            listener(namespace)
