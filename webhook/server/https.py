"""The TLS port: it accepts connections, limits their number and idle time, and shuts down gracefully."""

import asyncio
import socket
import ssl
import time

from aiohttp import web

from webhook.server import metrics, shortcut
from webhook.server.endpoints import AdmissionEndpoint

MAX_CONNECTIONS = 512
# The TLS layer's buffers grow to the size of one read and stay so, on every connection.
RECEIVE_BUFFER = 64 * 2**10
FIRST_REQUEST_SECONDS = 10.0
# The API server keeps an idle connection for 90 s. Closing first could fail a request that it just sent.
IDLE_SECONDS = 120.0
FINISH_SECONDS = 10.0


class _Server(web.Server):
    """aiohttp's low-level server, with a cap on connections."""

    def __init__(self, endpoint: AdmissionEndpoint, counters: metrics.AdmissionMetrics) -> None:
        super().__init__(endpoint.handle)
        self._batch = shortcut.Batch(endpoint)
        self._awaiting_request = endpoint.awaiting_request
        self._counters = counters
        self._open = 0
        self._not_reading: dict[web.RequestHandler, float] = {}
        """The connections on which answers pile up, each with the time since which they have."""

    def __call__(self) -> web.RequestHandler:
        return shortcut.Connection(
            self,
            self._batch,
            access_log=None,
            keepalive_timeout=IDLE_SECONDS,
            auto_decompress=False,  # aiohttp would go on inflating a refused body while it discards it.
            read_bufsize=2**16,
        )

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._open += 1
        self._awaiting_request[handler] = time.monotonic()
        if self._open > MAX_CONNECTIONS:
            # Drop the oldest connection that has sent no request. That may be the new one.
            self._drop(next(iter(self._awaiting_request)), "too_many_connections")

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._open -= 1
        self._awaiting_request.pop(handler, None)

    def sweep(self, now: float) -> None:
        self._not_reading = {
            each: self._not_reading.get(each, now) for each in self.connections if each.writing_paused
        }
        for handler, since in (self._awaiting_request | self._not_reading).items():
            if now - since > FIRST_REQUEST_SECONDS:
                self._drop(handler, "slow_client")

    def _drop(self, handler: web.RequestHandler, reason: str) -> None:
        self._awaiting_request.pop(handler, None)
        self._counters.refusals[reason] += 1
        if handler.transport is not None:
            handler.transport.abort()


class Listener:
    """Serves while it is entered. Leaving finishes the requests under way."""

    def __init__(
        self,
        endpoint: AdmissionEndpoint,
        counters: metrics.AdmissionMetrics,
        host: str,
        port: int,
        context: ssl.SSLContext,
    ) -> None:
        self._endpoint = endpoint
        self._server = _Server(endpoint, counters)
        self._address = host, port
        self._context = context

    async def __aenter__(self) -> int:
        self._socket = await asyncio.get_running_loop().create_server(
            self._server,
            *self._address,
            ssl=self._context,
            backlog=MAX_CONNECTIONS,
            ssl_handshake_timeout=FIRST_REQUEST_SECONDS,
            ssl_shutdown_timeout=1,
        )
        for listening in self._socket.sockets:
            listening.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
        self._sweeper = asyncio.create_task(self._sweep())
        port: int = self._socket.sockets[0].getsockname()[1]
        return port

    async def __aexit__(self, *_: object) -> None:
        self._socket.close()
        self._endpoint.draining = True
        await asyncio.sleep(0)  # The batch under way is handed to aiohttp, which then waits for it.
        # aiohttp's shutdown stops reading at once, which would cut off a body that is still arriving.
        deadline = time.monotonic() + FINISH_SECONDS
        while self._endpoint.reader.busy and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        self._server.pre_shutdown()
        await self._server.shutdown(max(deadline - time.monotonic(), 0.1))
        self._sweeper.cancel()

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            now = time.monotonic()
            self._server.sweep(now)
            self._endpoint.reader.sweep(now)
