"""The plain port: /healthz, /readyz and /metrics."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable

import prometheus_client
from aiohttp import web
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector


class _Collector(Collector):
    def __init__(self, collect: Callable[[], Iterable[Metric]], waiting_for: Callable[[], list[str]]) -> None:
        self._collect = collect
        self._waiting_for = waiting_for

    def collect(self) -> Iterable[Metric]:
        yield GaugeMetricFamily("raypolicy_ready", "1 while this replica is ready.", not self._waiting_for())
        yield from self._collect()


@contextlib.asynccontextmanager
async def serving(
    host: str, port: int, unready_reasons: Callable[[], list[str]], collect: Callable[[], Iterable[Metric]]
) -> AsyncIterator[int]:
    """Serve on a port, which is yielded. The replica is ready while there are no `unready_reasons`."""
    registry = prometheus_client.CollectorRegistry()
    registry.register(_Collector(collect, unready_reasons))
    prometheus_client.ProcessCollector(registry=registry)

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        reasons = unready_reasons()
        return web.Response(status=503 if reasons else 200, text="\n".join(reasons or ["ok"]) + "\n")

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=prometheus_client.generate_latest(registry), headers=headers)

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    runner = web.AppRunner(
        app, access_log=None, keepalive_timeout=10, auto_decompress=False, shutdown_timeout=1
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
