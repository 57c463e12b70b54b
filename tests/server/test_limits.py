"""Each stated limit, against a server whose memory is capped. Every socket has a timeout."""

import concurrent.futures
import contextlib
import gzip
import json
import resource
import socket
import sys
import zlib

import pytest

from testbed import processes
from tests.server import harness
from webhook.admission.reviews import MAX_BODY
from webhook.server import https

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps and reads memory as Linux does")

MOST_MIB = 192


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 4096), most_files))
    with harness.Standalone(tmp_path_factory.mktemp("serve")) as running:
        # Address space that is reserved but never touched counts here too, so this is only the backstop.
        resource.prlimit(running.pid, resource.RLIMIT_DATA, (2**30, 2**30))
        yield running


@pytest.fixture(autouse=True)
def still_well(server):
    yield
    assert server.labels() == {"tier": "none"}
    assert harness.peak_mib(server) < MOST_MIB
    assert "Traceback" not in server.log()


def verdict(answer):
    status, body = answer
    response = json.loads(body)["response"]
    assert (status, response["uid"]) == (200, json.loads(harness.review())["request"]["uid"])
    return "allowed" if response["allowed"] else response["status"]["message"]


@pytest.mark.parametrize(
    "send",
    [
        lambda server, body: server.post(body),
        lambda server, body: server.post(iter([body])),
        lambda server, body: server.post(gzip.compress(body), {"Content-Encoding": "gzip"}),
        lambda server, body: server.post(zlib.compress(body), {"Content-Encoding": "deflate"}),
    ],
    ids=["plain", "chunked", "gzip", "deflate"],
)
def test_a_review_one_byte_over_the_limit_is_denied(server, send):
    assert verdict(send(server, harness.padded(MAX_BODY))) == "allowed"
    assert "8 MiB" in verdict(send(server, harness.padded(MAX_BODY + 1)))


def test_a_declared_gigabyte_is_denied_without_waiting_for_it(server):
    with server.socket() as connection:
        connection.sendall(harness.head(2**30) + harness.padded(200_000)[:100_000])
        assert "8 MiB" in verdict(harness.response_on(connection))


def test_a_body_that_inflates_to_half_a_gigabyte_is_denied(server):
    packer = zlib.compressobj(1)
    parts = [harness.padded(2**20)[:-1000], *[b"x" * 2**20] * 512]
    body = b"".join(map(packer.compress, parts)) + packer.flush()
    assert "8 MiB" in verdict(server.post(body, {"Content-Encoding": "deflate"}))


def test_an_oversized_or_undecodable_body_that_is_no_review_gets_an_http_error(server):
    assert server.post(b"x" * (MAX_BODY + 1)) == (413, b"the body is over the limit of 8 MiB\n")
    assert server.post(b"plain", {"Content-Encoding": "gzip"})[0] == 400
    assert server.post(b"plain", {"Content-Encoding": "br"})[0] == 415


def test_a_deeply_nested_review_is_denied(server):
    deep = b"[" * 1_000_000 + b"]" * 1_000_000
    body = harness.review().replace(b'"spec": {', b'"spec": {"deep": ' + deep + b",", 1)
    assert "400000 values" in verdict(server.post(body))
    assert "nest" in verdict(server.post(body.replace(deep, deep[700_000:1_300_000])))


def test_a_review_of_millions_of_tiny_values_is_denied(server):
    body = harness.review().replace(b'"spec": {', b'"spec": {"wide": [' + b"{}," * 2_500_000 + b"{}],", 1)
    assert "400000 values" in verdict(server.post(body))


def test_many_large_bodies_at_once_share_one_allowance(server):
    body = harness.padded(MAX_BODY // 2)
    with contextlib.ExitStack() as stack, concurrent.futures.ThreadPoolExecutor(64) as pool:
        connections = [stack.enter_context(server.socket()) for _ in range(64)]
        list(pool.map(lambda each: each.sendall(harness.head(len(body)) + body[:-1]), connections))
        assert server.labels() == {"tier": "none"}
        for connection in connections:
            connection.sendall(body[-1:])
        verdicts = {verdict(harness.response_on(connection)) for connection in connections}
    assert len(verdicts) == 2
    assert "try again" in (verdicts - {"allowed"}).pop()
    assert verdict(server.post(harness.padded(MAX_BODY))) == "allowed"


def test_slow_and_silent_clients_are_dropped_while_a_kept_connection_lives(server):
    body = harness.review()
    with (
        server.socket() as kept,
        socket.create_connection(("127.0.0.1", server.port), timeout=30) as no_handshake,
        server.socket() as silent,
        server.socket() as slow_head,
        server.socket() as slow_body,
    ):
        kept.sendall(harness.head(len(body)) + body)
        assert verdict(harness.response_on(kept)) == "allowed"
        slow_head.sendall(b"POST /mutate HTTP/1.1\r\n")
        slow_body.sendall(harness.head(len(body)) + body[:10])

        assert harness.response_on(slow_body) == (408, b"the body took over 10 s\n")
        assert [is_closed(each) for each in (no_handshake, silent, slow_head)] == [True] * 3
        kept.sendall(harness.head(len(body)) + body)
        assert verdict(harness.response_on(kept)) == "allowed"
    assert harness.metric(server, "raypolicy_admission_refusals_total", reason="slow_client") == 3


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def test_a_client_that_never_reads_its_answers_is_dropped(server):
    body = harness.review(uid="u" * 30_000)
    with server.socket() as connection, pytest.raises(OSError, match=r"(?i)reset|broken pipe|EOF"):
        for _ in range(5000):
            connection.sendall(harness.head(len(body)) + body)


def test_silent_connections_make_room_for_one_with_a_request(server):
    with contextlib.ExitStack() as stack:
        first, *_ = [stack.enter_context(server.socket()) for _ in range(https.MAX_CONNECTIONS)]
        assert server.labels() == {"tier": "none"}
        assert is_closed(first)
    assert harness.metric(server, "raypolicy_admission_refusals_total", reason="too_many_connections") >= 1


def test_a_body_with_broken_chunks_gets_an_error(server):
    with server.socket() as connection:
        connection.sendall(b"POST /mutate HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n")
        assert harness.response_on(connection)[0] == 400


def test_a_client_that_leaves_mid_body_frees_its_share(server):
    for _ in range(4):
        with server.socket() as connection:
            connection.sendall(harness.head(MAX_BODY) + harness.padded(MAX_BODY)[:-1])
    processes.wait_for(lambda: verdict(server.post(harness.padded(MAX_BODY))) == "allowed", "room", timeout=8)
