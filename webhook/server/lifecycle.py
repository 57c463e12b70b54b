"""One replica's life: start, follow changes, drain, stop."""

import asyncio
import contextlib
import dataclasses
import gc
import logging
import signal
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from webhook.engine import Engine, Environment, Fields
from webhook.server import https, metrics, probes, reloader, tls
from webhook.server.cluster_access import ClusterAccess
from webhook.server.endpoints import AdmissionEndpoint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    metrics_port: int
    drain_seconds: float
    environment: Environment
    """What the flags say. The APIs and fields are filled in as they are discovered."""


class Server:
    def __init__(
        self,
        settings: Settings,
        policies: reloader.PolicyReloader,
        certificate: tls.ServingCertificate,
        access: ClusterAccess,
    ) -> None:
        self._settings = settings
        self._policies = policies
        self._certificate = certificate
        self._access = access
        self._environment: Environment | None = None
        self._counters = metrics.AdmissionMetrics()
        self._endpoint = AdmissionEndpoint(access, self._counters)
        access.policies.listeners.append(self._rebuild)

    async def run(self) -> None:
        """Serve until SIGTERM or SIGINT. If a background task fails, this raises, and the pod restarts."""
        settings, access = self._settings, self._access
        signals: asyncio.Queue[int] = asyncio.Queue()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
        listener = https.Listener(
            self._endpoint, self._counters, settings.host, settings.port, self._certificate.context
        )
        async with (
            probes.serving(
                settings.host, settings.metrics_port, self._unready_reasons, self._collect
            ) as plain_port,
            listener as port,
            asyncio.TaskGroup() as group,
        ):
            log.info("listening", extra={"host": settings.host, "port": port, "metrics_port": plain_port})
            tasks = [
                group.create_task(access.run(self._discovered, self._certificate.use)),
                group.create_task(self._policies.follow(access.report)),
                group.create_task(self._certificate.follow(access.report)),
                group.create_task(self._tune_when_ready()),
            ]
            if await signals.get() == signal.SIGTERM:
                await self._drain(signals)
            for task in tasks:
                task.cancel()
        log.info("stopped")

    async def _tune_when_ready(self) -> None:
        while self._unready_reasons():
            await asyncio.sleep(0.02)
        # What exists now mostly lives for ever, and reference counting frees what a request makes. Without
        # this, full collections walk every module and policy in the middle of someone's request.
        gc.collect()
        gc.freeze()
        # While a thread loads policies, each socket call waits this long to get the interpreter back.
        sys.setswitchinterval(0.0002)
        log.info("ready")

    async def _drain(self, signals: asyncio.Queue[int]) -> None:
        """Keep answering until the Service has dropped this pod. Each answer closes its connection."""
        log.info("draining", extra={"seconds": self._settings.drain_seconds})
        self._endpoint.draining = True
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(signals.get(), self._settings.drain_seconds)

    def _discovered(self, apis: frozenset[str] | None, fields: Mapping[str, Fields]) -> None:
        self._environment = dataclasses.replace(self._settings.environment, apis=apis, fields=fields)
        self._rebuild()

    def _rebuild(self) -> None:
        if (policies := self._access.policies.current) is None:
            return
        self._counters.keep_only({policy.name for policy in policies.policies})
        if self._environment is not None:
            self._endpoint.engine = Engine(policies, self._environment, self._endpoint.engine)
            self._access.register(policies)
            self._access.report_on(policies, self._environment)

    def _unready_reasons(self) -> list[str]:
        if self._endpoint.draining:
            return ["shutting down"]
        missing = self._access.waiting_for()
        if self._environment is None:
            missing.append("API discovery")
        if self._certificate.pair is None:
            missing.append("a certificate")
        return [f"waiting for {what}" for what in missing]

    def _collect(self) -> Iterator[Metric]:
        for part in (self._counters, self._policies, self._certificate, self._access):
            yield from part.collect()
        yield GaugeMetricFamily(
            "raypolicy_certificate_failing",
            "1 while the certificate cannot be loaded, renewed or injected.",
            bool(self._certificate.problem or self._access.certificate_problem()),
        )
