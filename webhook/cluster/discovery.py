"""Which schedulers' APIs are installed, and which fields the installed KubeRay keeps.

Polling needs no permission beyond KubeRay's CRDs, and a discovery document is a few hundred bytes.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine

from webhook.audit import openreports
from webhook.cluster import client
from webhook.cluster.retry_log import RetryLog
from webhook.policy import crd_fields, resources
from webhook.schedulers import registry
from webhook.workloads import kinds

log = logging.getLogger(__name__)

CLUSTERS = "ray.io/v1/rayclusters"
QUEUES = "scheduling.volcano.sh/v1beta1/queues"
DEFINITIONS = "apiextensions.k8s.io/v1/customresourcedefinitions"
APIS = (*kinds.RAY_APIS.values(), QUEUES, *registry.APIS, *resources.APIS.values(), openreports.API)

POLL_SECONDS = 2.0
DEFINITION_SECONDS = 15.0


class Discovery:
    def __init__(self, connection: client.Client) -> None:
        self.apis: frozenset[str] = frozenset()
        self.fields: dict[str, crd_fields.Names] = {}
        self.crds: crd_fields.Crds = {}
        self.reachable = False
        self.listeners: list[Callable[[], None]] = []
        """Called after the first refresh, and after each change."""
        self._client = connection
        self._generations: dict[str, object] = {}
        self._definitions_due = 0.0
        self._served_before: set[str] = set()

    async def run(self) -> None:
        announced: object = None
        retries = RetryLog(log, "API discovery failed")
        while True:
            try:
                await self.refresh()
            except client.ApiError as error:
                self.reachable = False
                retries.failed(error)
            else:
                self.reachable = True
                retries.succeeded()
                if announced != (found := (self.apis, dict(self._generations))):
                    announced = found
                    log.info("discovered APIs", extra={"apis": sorted(self.apis)})
                    for listener in self.listeners:
                        listener()
            await asyncio.sleep(POLL_SECONDS)

    async def restart_on_change(self, work: Callable[[frozenset[str]], Coroutine[None, None, None]]) -> None:
        """Run `work` with the installed APIs, and start it afresh whenever they change."""
        changed = asyncio.Event()
        self.listeners.append(changed.set)
        try:
            while True:
                apis = self.apis
                async with asyncio.TaskGroup() as group:
                    task = group.create_task(work(apis))
                    while self.apis == apis:
                        await changed.wait()
                        changed.clear()
                    task.cancel()
        finally:
            self.listeners.remove(changed.set)

    async def refresh(self) -> None:
        """Bring `apis` and `fields` up to date."""
        served: set[str] = set()
        for version in dict.fromkeys(api.rpartition("/")[0] for api in APIS):
            document = await self._client.find(f"/apis/{version}") or {}
            served |= {f"{version}/{resource['name']}" for resource in document.get("resources") or ()}
        # An API counts as removed when it is missed twice: a starting API server may not list it yet.
        apis = frozenset((served | self._served_before).intersection(APIS))
        self._served_before = served
        if apis != self.apis or time.monotonic() >= self._definitions_due:
            for kind, name in crd_fields.NAMES.items():
                await self._read_fields(kind, client.path(DEFINITIONS, name=name))
            self._definitions_due = time.monotonic() + DEFINITION_SECONDS
        self.apis = apis

    async def _read_fields(self, kind: str, path: str) -> None:
        try:
            summary = await self._client.get(path, query={"resourceVersion": "0"}, accept=client.METADATA)
            generation: object = summary["metadata"]["uid"], summary["metadata"]["generation"]
            if generation == self._generations.get(kind):
                return
            found = crd_fields.read(await self._client.read(path))
        except client.ApiError as error:
            if error.status not in (403, 404):
                raise
            if error.status == 403 and self._generations.get(kind) != 403:
                log.warning("cannot tell which fields KubeRay keeps", extra={"error": str(error)})
            generation, found = error.status, {}
        self._generations[kind] = generation
        self.crds = {name: each for name, each in self.crds.items() if name != kind} | found
        others = {name: each for name, each in self.fields.items() if name != kind}
        self.fields = others | crd_fields.field_names(found)
