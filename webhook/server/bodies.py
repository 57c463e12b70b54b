"""Reads request bodies within limits on size, time and the memory that all of them hold together."""

import time
import zlib

import aiohttp

from webhook.admission.reviews import HEAD, MAX_BODY

MAX_BUFFERED = 2 * MAX_BODY
"""Bodies no larger than HEAD are exempt."""
DEADLINE = 10.0


class RequestRefused(Exception):
    """A body that was not read to its end. `head` is its beginning, where a review can still be denied."""

    def __init__(self, status: int, reason: str, message: str, head: bytes = b"") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.head = head


class BodyReader:
    def __init__(self) -> None:
        self.buffered = 0
        self._deadlines: dict[aiohttp.StreamReader, float] = {}

    @property
    def busy(self) -> bool:
        return bool(self._deadlines)

    async def read(self, content: aiohttp.StreamReader, encoding: str | None, declared: int) -> bytes:
        """The whole body, decompressed. `declared` is its Content-Length, or 0."""
        chunks: list[bytes] = []
        size = 0
        self._deadlines[content] = time.monotonic() + DEADLINE
        try:
            while not content.at_eof():
                chunks.append(await content.readany())
                if content not in self._deadlines:
                    raise RequestRefused(408, "slow_client", f"the body took over {DEADLINE:g} s")
                size += len(chunks[-1])
                self.buffered += len(chunks[-1])
                if size > HEAD and max(size, declared) > MAX_BODY:
                    raise _too_large(_head(chunks, encoding))
                if size > HEAD and self.buffered > MAX_BUFFERED:
                    raise overloaded(_head(chunks, encoding))
            body = _inflate(b"".join(chunks), encoding, MAX_BODY + 1)
        finally:
            self.buffered -= size
            self._deadlines.pop(content, None)
            chunks.clear()  # A traceback would keep them alive while the rest of the request is discarded.
        if len(body) > MAX_BODY:
            body = body[:HEAD]
            raise _too_large(body)
        return body

    def sweep(self, now: float) -> None:
        """Fail the reads that are overdue. One sweep costs less than a timer for each."""
        for content, deadline in list(self._deadlines.items()):
            if now > deadline:
                del self._deadlines[content]
                content.feed_eof()


def overloaded(head: bytes) -> RequestRefused:
    message = f"raypolicy already holds {MAX_BUFFERED >> 20} MiB of large requests; try again"
    return RequestRefused(429, "overloaded", message, head)


def _too_large(head: bytes) -> RequestRefused:
    return RequestRefused(413, "over_limit", f"the body is over the limit of {MAX_BODY >> 20} MiB", head)


def _head(chunks: list[bytes], encoding: str | None) -> bytes:
    head = bytearray()
    for chunk in chunks:
        head += chunk[: HEAD - len(head)]
    return _inflate(bytes(head), encoding, HEAD)


def _inflate(data: bytes, encoding: str | None, limit: int) -> bytes:
    if encoding is None or encoding.lower() == "identity":
        return data
    if encoding.lower() not in ("gzip", "deflate"):
        raise RequestRefused(415, "not_a_review", "the Content-Encoding must be gzip, deflate or none")
    try:
        return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(data, limit)
    except zlib.error as error:
        raise RequestRefused(400, "not_a_review", f"the body is not valid {encoding}: {error}") from None
