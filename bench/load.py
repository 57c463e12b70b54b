"""A load generator: keep-alive HTTPS connections to loopback, each with one request under way."""

import asyncio
import itertools
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import uvloop

from bench.inputs import SERIAL

CONNECTIONS = 16

_serials = itertools.count()


@dataclass(frozen=True)
class Target:
    port: int
    path: str
    ca_file: Path
    pid: int


@dataclass(frozen=True)
class Result:
    latencies: list[float]
    seconds: float
    cpu_seconds: float

    def __add__(self, other: Result) -> Result:
        return Result(
            self.latencies + other.latencies,
            self.seconds + other.seconds,
            self.cpu_seconds + other.cpu_seconds,
        )

    @property
    def requests(self) -> int:
        return len(self.latencies)

    @property
    def p99(self) -> float:
        return sorted(self.latencies)[self.requests * 99 // 100]

    @property
    def per_core(self) -> float:
        """Requests for each second of the server's processor time."""
        return self.requests / self.cpu_seconds


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def resident_mib(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


class _Connection(asyncio.Protocol):
    def __init__(self, request: Callable[[], bytes | None], latencies: list[float], pause: float) -> None:
        self._request, self._latencies, self._pause = request, latencies, pause
        self._received, self._sent = b"", 0.0
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport: asyncio.Transport = transport  # type: ignore[assignment]

    def send(self) -> None:
        if (request := self._request()) is None:
            self.done.set_result(None)
            self._transport.abort()
        else:
            self._sent = time.perf_counter()
            self._transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._received = answer = self._received + data
        head, found, body = answer.partition(b"\r\n\r\n")
        _, stated, rest = head.partition(b"Content-Length: ")
        if found and (len(body) >= int(rest.split(b"\r", 1)[0]) if stated else body.endswith(b"0\r\n\r\n")):
            self._latencies.append(time.perf_counter() - self._sent)
            self._received = b""
            if b'"allowed":true' not in body:
                self.done.set_exception(RuntimeError(f"not allowed: {answer[:500]!r}"))
            elif self._pause:
                asyncio.get_running_loop().call_later(self._pause, self.send)
            else:
                self.send()

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.done.done():
            self.done.set_exception(exc or ConnectionError("the server closed the connection"))


def run(
    targets: Sequence[Target],
    bodies: Sequence[bytes],
    seconds: float,
    most: int = 2_000_000,
    connections: int = CONNECTIONS,
    pause: float = 0,
) -> Result:
    """Send the bodies in turn, each time with a new serial, until the time or the count is up."""
    return uvloop.run(_run(targets, bodies, seconds, most, connections, pause))


async def _run(
    targets: Sequence[Target], bodies: Sequence[bytes], seconds: float, most: int, count: int, pause: float
) -> Result:
    head = f"POST {targets[0].path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    whole = (f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body for body in bodies)
    turns = itertools.islice(itertools.cycle([each.split(SERIAL.encode()) for each in whole]), most)

    def request() -> bytes | None:
        parts = next(turns, None) if time.perf_counter() < deadline else None
        return None if parts is None else (b"%010d" % next(_serials)).join(parts)

    latencies: list[float] = []
    opened = []
    for target in itertools.islice(itertools.cycle(targets), count):
        tls = ssl.create_default_context(cafile=target.ca_file)
        _, connection = await asyncio.get_running_loop().create_connection(
            lambda: _Connection(request, latencies, pause), "127.0.0.1", target.port, ssl=tls
        )
        opened.append(connection)
    used, started = sum(cpu_seconds(target.pid) for target in targets), time.perf_counter()
    deadline = started + seconds
    for connection in opened:
        connection.send()
    await asyncio.wait_for(asyncio.gather(*(connection.done for connection in opened)), seconds + 60)
    elapsed, used = time.perf_counter() - started, sum(cpu_seconds(target.pid) for target in targets) - used
    return Result(latencies, elapsed, used)
