"""Our own response, against the installed aiohttp's server."""

import asyncio

import pytest

from webhook.server import replies


@pytest.mark.parametrize("keep_alive", [True, False])
async def test_aiohttp_sends_a_reply_as_written_and_obeys_its_keep_alive(aiohttp_raw_server, keep_alive):
    async def handle(request):
        return replies.Reply(b"{}", keep_alive and request.path == "/first")

    reader, writer = await asyncio.open_connection("127.0.0.1", (await aiohttp_raw_server(handle)).port)
    writer.write(b"GET /first HTTP/1.1\r\nHost: a\r\n\r\nGET /last HTTP/1.1\r\nHost: a\r\n\r\n")
    received = await asyncio.wait_for(reader.read(), 60)
    writer.close()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 2\r\n"
    assert received == (head + b"\r\n{}") * keep_alive + head + b"Connection: close\r\n\r\n{}"
