"""Leader election on a Lease, by client-go's rules, so that clocks need not agree.

The client library has an elector, but it needs a typed API and never gives the Lease up.
"""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime

from webhook.cluster import client
from webhook.cluster.retry_log import RetryLog
from webhook.documents.paths import Json

log = logging.getLogger(__name__)

API = "coordination.k8s.io/v1/leases"
NAME = "raypolicy"
LEASE_SECONDS = 10
RENEW_DEADLINE = 7.0
RETRY_SECONDS = 1.5


class Election:
    def __init__(self, connection: client.Client, replica: str) -> None:
        self.leading = False
        self._client = connection
        self._path = client.path(API, connection.namespace, NAME)
        # Two processes on one host have the same name.
        self._identity = f"{replica}_{secrets.token_hex(4)}"
        self._observed: Json | None = None
        self._observed_at = 0.0
        self._retries = RetryLog(log, "cannot use the Lease")

    async def run(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        """Run `work` whenever this replica leads, and cancel it before another can."""
        try:
            while True:
                started = time.monotonic()
                if await self._acquire(started + RENEW_DEADLINE):
                    async with asyncio.TaskGroup() as group:
                        task = group.create_task(work())
                        await self._keep_renewing(started)
                        task.cancel()
                await asyncio.sleep(RETRY_SECONDS)
        finally:
            await self._release()

    async def _keep_renewing(self, renewed: float) -> None:
        self.leading = True
        log.info("became the leader", extra={"identity": self._identity})
        while time.monotonic() + RETRY_SECONDS < renewed + RENEW_DEADLINE:
            await asyncio.sleep(RETRY_SECONDS)
            started = time.monotonic()
            acquired = await self._acquire(renewed + RENEW_DEADLINE)
            if acquired is False:
                break
            renewed = started if acquired else renewed
        self.leading = False
        log.warning("is no longer the leader", extra={"identity": self._identity})

    async def _acquire(self, deadline: float) -> bool | None:
        """Take or renew the Lease. False if another holds it, and None if the request failed."""
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                lease = await self._client.find(self._path)
                spec = (lease or {}).get("spec") or {}
                if not self._available(spec):
                    return False
                if lease is None:
                    lease = {"metadata": {"name": NAME}, "spec": self._renewed_spec({})}
                    await self._client.create(client.path(API, self._client.namespace), lease)
                else:
                    await self._client.replace(self._path, lease | {"spec": self._renewed_spec(spec)})
        except (client.ApiError, TimeoutError) as error:
            lost_race = isinstance(error, client.ApiError) and error.status == 409
            if not lost_race:
                self._retries.failed(error)
            return None
        self._retries.succeeded()
        return True

    def _available(self, spec: Json) -> bool:
        if spec != self._observed:
            self._observed, self._observed_at = spec, time.monotonic()
        expired: bool = time.monotonic() - self._observed_at > spec.get("leaseDurationSeconds", LEASE_SECONDS)
        return expired or spec.get("holderIdentity", "") in ("", self._identity)

    def _renewed_spec(self, spec: Json) -> Json:
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        if spec.get("holderIdentity") != self._identity:
            transitions = spec.get("leaseTransitions", -1) + 1
            spec = {"holderIdentity": self._identity, "acquireTime": now, "leaseTransitions": transitions}
        return spec | {"renewTime": now, "leaseDurationSeconds": LEASE_SECONDS}

    async def _release(self) -> None:
        """Give the Lease up, so that the next leader need not wait for it to expire."""
        if not self.leading:
            return
        self.leading = False
        with contextlib.suppress(client.ApiError, TimeoutError):
            async with asyncio.timeout(2):
                lease = await self._client.get(self._path)
                if lease["spec"].pop("holderIdentity", None) == self._identity:
                    await self._client.replace(self._path, lease)
