"""Answers a review without the task, request and response objects that aiohttp would make for it.

Those cost a quarter of a small review's CPU time. aiohttp still parses every request and looks after the
connection. It also handles whatever is not a whole, plain review that can be answered at once.

This is the only file that uses private attributes of aiohttp's. So pyproject.toml caps aiohttp's
version; run tests/server before raising that cap.
"""

import asyncio
from typing import Any

from aiohttp import hdrs, web
from aiohttp.http import RawRequestMessage
from aiohttp.streams import EMPTY_PAYLOAD

from webhook.server.endpoints import AdmissionEndpoint

_RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"


class Batch:
    """The connections on which a request has arrived in this turn of the event loop."""

    def __init__(self, endpoint: AdmissionEndpoint) -> None:
        self._endpoint = endpoint
        self._waiting: dict[Connection, None] = {}

    def add(self, connection: Connection) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._answer_all)
        self._waiting[connection] = None

    def _answer_all(self) -> None:
        waiting, self._waiting = self._waiting, {}
        # The reviews pass through the engine back to back, while the processor's caches are warm, and the
        # system calls of their writes follow.
        answers: dict[Connection, bytes | None] = {}
        try:
            for connection in waiting:
                answers[connection] = connection.answer(self._endpoint)
        finally:
            for connection in waiting:
                connection.finish(answers.get(connection))


class Connection(web.RequestHandler):
    """While a connection is idle, aiohttp's task for it sleeps on `_waiter`. This wakes it only if needed."""

    def __init__(self, manager: web.Server, batch: Batch, **options: Any) -> None:
        super().__init__(manager, loop=asyncio.get_running_loop(), **options)
        self._batch = batch

    def data_received(self, data: bytes) -> None:
        waiter = self._waiter
        if waiter is None or waiter.done():
            super().data_received(data)
            return
        self._waiter = None
        try:
            super().data_received(data)
        finally:
            self._waiter = waiter
        if self._messages:
            self._batch.add(self)

    def resume_reading(self, resume_parser: bool = True) -> None:
        # The end of every body calls this, although reading is hardly ever paused.
        if resume_parser or self._reading_paused:
            super().resume_reading(resume_parser)

    def answer(self, endpoint: AdmissionEndpoint) -> bytes | None:
        """Take the request that has arrived and return its answer, or leave it for aiohttp."""
        if len(self._messages) != 1 or self._waiter is None or self._waiter.done():
            return None
        message, payload = self._messages[0]
        if (
            type(message) is not RawRequestMessage
            or message.method != "POST"
            or message.should_close
            or message.upgrade
            or hdrs.CONTENT_ENCODING in message.headers
            or payload is EMPTY_PAYLOAD
            or not payload._eof
            or self._paused
            or self._reading_paused
        ):
            return None
        endpoint.awaiting_request.pop(self, None)
        answer = endpoint.answer_at_once(message.path.partition("?")[0], b"".join(payload._buffer))
        if answer is not None:
            self._messages.popleft()
        return answer

    def finish(self, answer: bytes | None) -> None:
        if answer is not None and self.transport is not None and self._parser is not None:
            self._parser.message_consumed()
            self._next_keepalive_close_time = self._loop.time() + self._keepalive_timeout
            self.transport.write(_RESPONSE % (len(answer), answer))
        if self._messages and self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)
