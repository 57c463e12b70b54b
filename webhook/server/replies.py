"""A response that is written in one piece.

aiohttp's own builds a header map, negotiates encodings and formats a date for every answer. Ours differ
only in status and length, and writing them directly saves about an eighth of a small review's CPU time.

This relies on aiohttp's server using only `prepare`, `write_eof` and `keep_alive` of a response, which it
does not promise. So pyproject.toml caps aiohttp's version; run tests/server before raising that cap.
"""

import asyncio
from http import HTTPStatus

from aiohttp import web

_HEAD = "HTTP/1.1 {0.value} {0.phrase}\r\nContent-Type: {1}\r\n{2}Content-Length: %d\r\n%b\r\n%b"
_REVIEW = _HEAD.format(HTTPStatus.OK, "application/json", "").encode()


class Reply(web.StreamResponse):
    def __init__(self, body: bytes, keep_alive: bool, template: bytes = _REVIEW) -> None:
        super().__init__()
        self._stays_open = keep_alive
        self._wire = template % (len(body), b"" if keep_alive else b"Connection: close\r\n", body)

    @property
    def keep_alive(self) -> bool:
        return self._stays_open

    async def prepare(self, request: web.BaseRequest) -> None:
        # Requests that arrived together then pass through the engine back to back, while the processor's
        # caches are warm, and the system calls of their writes follow.
        await asyncio.sleep(0)
        protocol = request.protocol
        if protocol.transport is None:
            raise ConnectionResetError
        if protocol.writing_paused:
            # The client asks again without having read its last answer, which would pile up here.
            protocol.transport.abort()
            raise ConnectionResetError
        protocol.transport.write(self._wire)

    async def write_eof(self, data: bytes = b"") -> None:
        """`prepare` has written everything."""


def failure(status: int, reason: str) -> Reply:
    """An HTTP error in plain text. It ends the connection, since the request may not have been read."""
    allow = "Allow: POST\r\n" if status == HTTPStatus.METHOD_NOT_ALLOWED else ""
    template = _HEAD.format(HTTPStatus(status), "text/plain; charset=utf-8", allow).encode()
    return Reply(f"{reason}\n".encode(errors="replace"), False, template)
