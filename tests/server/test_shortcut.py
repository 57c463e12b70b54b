"""Reviews that are answered without aiohttp's task for the request, against the installed aiohttp."""

import asyncio
import gzip

import pytest

from tests import builders
from tests.server import harness
from webhook.server import https, metrics, turns
from webhook.server.cluster_access import NoCluster
from webhook.server.endpoints import AdmissionEndpoint
from webhook.workloads.namespaces import Snapshot

REVIEW = harness.review()
PLAIN = harness.head(len(REVIEW)) + REVIEW


class SlowCluster(NoCluster):
    """Knows no namespace until it is fetched."""

    def namespace(self, name):
        return None

    async def fetch_namespace(self, name):
        await asyncio.sleep(0.01)
        return super().namespace(name)


class Served:
    def __init__(self, endpoint, server, reader, writer):
        self.endpoint, self.server, self.reader, self.writer = endpoint, server, reader, writer

    async def ask(self, data, answers=1):
        self.writer.write(data)
        return [await asyncio.wait_for(self._response(), 60) for _ in range(answers)]

    async def _response(self):
        head = (await self.reader.readuntil(b"\r\n\r\n")).decode()
        length = int(head.partition("Content-Length: ")[2].split()[0])
        return int(head.split()[1]), await self.reader.readexactly(length)

    async def is_closed(self):
        return await asyncio.wait_for(self.reader.read(), 60) == b""


@pytest.fixture
async def serve(monkeypatch):
    monkeypatch.setattr(turns, "HEAVY_SECONDS", 60)
    opened = []

    async def start(access=NoCluster):
        counters = metrics.AdmissionMetrics()
        endpoint = AdmissionEndpoint(access(Snapshot()), counters)
        endpoint.engine = builders.engine("defaults: {metadata: {labels: {a: b}}}")
        server = https._Server(endpoint, counters)
        listening = await asyncio.get_running_loop().create_server(server, "127.0.0.1", 0)
        served = Served(endpoint, server, *await asyncio.open_connection(*listening.sockets[0].getsockname()))
        opened.append((listening, served))
        return served

    yield start
    for listening, served in opened:
        served.writer.close()
        listening.close()
        await served.server.shutdown(1)


async def test_a_whole_review_takes_the_shortcut_and_gets_the_same_answer_as_through_aiohttp(serve):
    served, packed = await serve(), gzip.compress(REVIEW)
    # More than aiohttp's parser lets wait on one connection.
    direct = {each for _ in range(100) for each in await served.ask(PLAIN)}
    assert served.server.requests_count == 0
    assert direct == set(await served.ask(harness.head(len(packed), "Content-Encoding: gzip\r\n") + packed))
    assert served.server.requests_count == 1
    assert direct == set(await served.ask(PLAIN))
    assert harness.patched(direct.pop()[1])["metadata"]["labels"]["a"] == "b"


async def test_a_review_that_has_to_wait_goes_to_aiohttp_with_its_whole_body(serve):
    slow = await serve(SlowCluster)
    assert await slow.ask(PLAIN) == await (await serve()).ask(PLAIN)
    assert slow.server.requests_count == 1


async def test_pipelined_reviews_are_answered_in_order(serve):
    bodies = [harness.review(uid=f"{number}") for number in range(50)]
    answers = await (await serve()).ask(b"".join(harness.head(len(each)) + each for each in bodies), 50)
    assert [b'"uid":"%d"' % number in body for number, (_, body) in enumerate(answers)] == [True] * 50


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (harness.head(2) + b"{}", 400),
        (harness.head(0), 400),
        (b"nonsense\r\n\r\n", 400),
        (PLAIN.replace(b"/mutate", b"/other"), 404),
        (harness.head(len(REVIEW), "Connection: close\r\n") + REVIEW, 200),
    ],
    ids=["no review", "no body", "no HTTP", "another path", "asked to close"],
)
async def test_the_connection_ends_where_it_would_without_the_shortcut(serve, data, status):
    served = await serve()
    await served.ask(PLAIN)
    assert (await served.ask(data))[0][0] == status
    assert await served.is_closed()


async def test_a_draining_server_answers_and_then_closes(serve):
    served = await serve()
    answer = await served.ask(PLAIN)
    served.endpoint.draining = True
    assert await served.ask(PLAIN) == answer
    assert await served.is_closed()


async def test_each_answer_puts_off_the_closing_of_an_idle_connection(serve, monkeypatch):
    monkeypatch.setattr(https, "IDLE_SECONDS", 2)
    served = await serve()
    for _ in range(12):
        assert (await served.ask(PLAIN))[0][0] == 200
        await asyncio.sleep(0.25)
    assert await served.is_closed()
