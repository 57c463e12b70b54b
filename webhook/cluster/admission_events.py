"""Records Events about admission's denials and overrides, in the background, rate-limited by namespace."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily

from webhook.admission import notices
from webhook.admission.notices import Notice, Subject, Unnamed
from webhook.admission.reviews import Review
from webhook.cluster import client, events, waits
from webhook.documents.paths import Json
from webhook.engine import Outcome
from webhook.workloads.kinds import APIS, KINDS

log = logging.getLogger(__name__)

WINDOW_SECONDS = 60.0
SHARE = 30
"""How many requests of one namespace get Events in one window. Denials have a share of their own."""
PACE_SECONDS = 0.1
"""The least time between two Events, over all namespaces."""
MOST_WAITING = 500
"""While this many requests are waiting in all, each share may queue only one."""
LOOK_UP_AFTER = (0.3, 2.0, 10.0)
"""When a new object is looked for, in seconds from its admission. Other webhooks may come after ours."""
_TIMEOUT = 5.0
_CLOCK_SKEW = 5.0


@dataclass(slots=True)
class _Share:
    """One namespace's queue and rate limit, either for denials or for all other Events."""

    namespace: str
    waiting: list[tuple[float, list[Notice]]] = field(default_factory=list)
    """Each request's notices, with the time at which it was answered."""
    seen: list[int] = field(default_factory=list)
    """The fingerprints of the requests that were taken in this window."""
    found: list[tuple[str, str]] = field(default_factory=list)
    """The objects with generated names that have had their Event in this window, by uid and reason."""
    ends: float = 0.0
    is_writing: bool = False


class AdmissionEvents:
    def __init__(self, connection: client.Client, replica: str) -> None:
        self._client = connection
        self._replica = replica
        self._shares: dict[tuple[str, bool], _Share] = {}
        self._ready: asyncio.Queue[_Share] = asyncio.Queue()
        self._waiting = 0
        self._counts = Counter(recorded=0, dropped=0, failed=0)
        self._problem = ""

    def add(self, review: Review, outcome: Outcome) -> None:
        """Take note of an answer that has findings or a denial. This does no I/O, and never fails."""
        try:
            if (fingerprint := notices.fingerprint(review, outcome)) is not None:
                self._add(fingerprint, review, outcome)
        except Exception:
            log.exception("cannot word an Event", extra={"uid": review.uid})
            self._counts["failed"] += 1

    def _add(self, fingerprint: int, review: Review, outcome: Outcome) -> None:
        key, now = (review.namespace, bool(outcome.denial)), time.monotonic()
        if (share := self._shares.get(key)) is None:
            share = self._shares[key] = _Share(review.namespace)
        if now >= share.ends:
            share.seen, share.found, share.ends = [], [], now + WINDOW_SECONDS
        if fingerprint in share.seen:
            return
        if max(len(share.seen), len(share.waiting)) >= SHARE or (
            share.is_writing and self._waiting >= MOST_WAITING
        ):
            self._counts["dropped"] += 1
            return
        share.seen.append(fingerprint)
        share.waiting.append((time.time(), list(notices.of(review, outcome))))
        self._waiting += 1
        if not share.is_writing:
            share.is_writing = True
            self._ready.put_nowait(share)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._forget_idle_shares())
            while True:
                share = await self._ready.get()
                # Shares take turns, so one with a long queue delays another by only one Event.
                await asyncio.sleep(PACE_SECONDS)
                await waits.give_way(waits.BACKGROUND)
                group.create_task(self._take_turn(share))

    async def _forget_idle_shares(self) -> None:
        while True:
            await asyncio.sleep(WINDOW_SECONDS)
            now = time.monotonic()
            self._shares = {
                key: each for key, each in self._shares.items() if each.is_writing or now < each.ends
            }

    async def _take_turn(self, share: _Share) -> None:
        answered, wanted = share.waiting.pop(0)
        try:
            await self._write(share, answered, wanted)
        except Exception as error:
            # Admission runs in this process, so no error here may end it.
            self._counts["failed"] += 1
            if (problem := str(getattr(error, "status", type(error)))) != self._problem:
                log.warning("could not record an Event", extra={"error": repr(error)})
            self._problem = problem
        self._waiting -= 1
        if share.waiting:
            self._ready.put_nowait(share)
        else:
            share.is_writing = False

    async def _write(self, share: _Share, answered: float, wanted: list[Notice]) -> None:
        for notice in wanted:
            subject = await self._stored(share, answered, notice)
            if subject is None:
                continue  # It was refused after we had answered, or is gone already.
            async with asyncio.timeout(_TIMEOUT):
                await self._record(share.namespace, subject, notice.reason, notice.message)
                if notice.reason == notices.DENIED and (cron_job := await self._cron_job(share, subject)):
                    message = f"for one of its RayJobs, {notice.message}"
                    await self._record(share.namespace, cron_job, notice.reason, message)

    async def _record(self, namespace: str, subject: Subject, reason: str, message: str) -> None:
        reference = {"apiVersion": subject.api_version, "kind": subject.kind, "namespace": namespace}
        reference |= {"name": subject.name, "uid": subject.uid}
        await events.record(self._client, self._replica, reference, reason, message)
        self._counts["recorded"] += 1

    async def _cron_job(self, share: _Share, subject: Subject) -> Subject | None:
        """Return the RayCronJob that made a job, since that is the object that its author knows."""
        job = await self._metadata(share.namespace, subject) if subject.kind == "RayJob" else None
        owner = notices.controller_of(job["metadata"]) if job else None
        return owner if owner and owner.kind == "RayCronJob" else None

    async def _stored(self, share: _Share, answered: float, notice: Notice) -> Subject | None:
        """Return the subject with its uid, without which `kubectl describe` would not show the Event."""
        subject = notice.subject
        if isinstance(subject, Subject) and subject.uid:
            return subject
        for delay in LOOK_UP_AFTER:
            await asyncio.sleep(max(answered + delay - time.time(), 0))
            is_last = time.time() >= answered + LOOK_UP_AFTER[-1]
            async with asyncio.timeout(_TIMEOUT):
                if isinstance(subject, Unnamed):
                    found = await self._generated(share, answered, subject, notice.reason)
                else:
                    found = await self._metadata(share.namespace, subject)
            # An older object of that name made the request fail, and is not the one that we judged.
            if found and _created_since(found, answered):
                metadata = found["metadata"]
                version = KINDS[subject.kind].api_versions[0]
                return Subject(version, subject.kind, metadata["name"], metadata["uid"])
            if found or is_last:
                break
        return None

    async def _metadata(self, namespace: str, subject: Subject) -> Json | None:
        path = client.path(APIS[subject.kind], namespace, subject.name)
        return await self._client.find(path, accept=client.METADATA)

    async def _generated(self, share: _Share, answered: float, subject: Unnamed, reason: str) -> Json | None:
        path = client.path(APIS[subject.kind], share.namespace)
        async for page in self._client.pages(path, selector=subject.selector, accept=client.METADATA_LIST):
            for each in page.objects():
                key = (each["metadata"]["uid"], reason)
                if subject.could_be(each) and _created_since(each, answered) and key not in share.found:
                    share.found.append(key)
                    return each
            await waits.give_way()
        return None

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily(
            "raypolicy_admission_events", "Events about denials, overrides and guards.", labels=("result",)
        )
        for result, count in self._counts.items():
            family.add_metric((result,), count)
        yield family


def _created_since(stored: Json, answered: float) -> bool:
    created = datetime.fromisoformat(stored["metadata"]["creationTimestamp"])
    return created.timestamp() >= answered - _CLOCK_SKEW
