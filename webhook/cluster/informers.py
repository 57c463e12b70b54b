"""A collection of the API server, mirrored in memory as only what its reader needs of each object."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from webhook.cluster.client import ApiError, Client
from webhook.documents.paths import Json

log = logging.getLogger(__name__)

T = TypeVar("T")

LONGEST_RETRY = 5.0
LONGEST_REST = 0.02


def key_of(item: Json) -> str:
    """The namespace and the name with a slash between, or the name of an object that has no namespace."""
    metadata = item["metadata"]
    name: str = metadata["name"]
    return f"{metadata['namespace']}/{name}" if "namespace" in metadata else name


async def give_way() -> None:
    """Rest for longer the busier the event loop is, which leaves a busy one to admission."""
    started = time.monotonic()
    for _ in range(3):  # As many turns of the loop as a request takes.
        await asyncio.sleep(0)
    await asyncio.sleep(min(10 * (time.monotonic() - started), LONGEST_REST))


class Mirror(Generic[T]):
    """Lists, then watches, and starts over whenever it must.

    `digest` reduces an object to what is kept, or None for nothing. An entry stays the same instance while
    its digest is equal. `changed` hears of each key whose entry changed, with the entry that it had.
    `rest` is awaited after each object.
    """

    def __init__(
        self,
        client: Client,
        path: str,
        digest: Callable[[Json], T | None],
        changed: Callable[[str, T | None], None],
        *,
        selector: str = "",
        page: int = 100,
        rest: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0),
    ) -> None:
        self.items: dict[str, T] = {}
        self.synced = asyncio.Event()
        self.interrupted = False
        """Whether changes are being missed, for want of a watch."""
        self._client = client
        self._path = path
        self._digest = digest
        self._changed = changed
        self._selector = selector
        self._page = page
        self._rest = rest
        self._version = ""

    async def run(self) -> None:
        failures = 0
        while True:
            started = time.monotonic()
            try:
                self._version = self._version or await self._list()
                await self._watch()
                failures = 0
            except Exception as error:
                # Whatever it was, admission shares this process and has to go on.
                status = error.status if isinstance(error, ApiError) else 500
                self.interrupted = True
                failures = 1 if time.monotonic() - started > 2 * LONGEST_RETRY else failures + 1
                # Unlike a lost connection, an answer may be about our version: 410 if it is too old, 504 if
                # the server is behind it, as after a restore.
                if status not in (0, 401, 403, 429):
                    self._version = ""
                if failures == 1 and status != 410:
                    log.warning("a watch failed", extra={"path": self._path, "error": repr(error)})
            await asyncio.sleep(min(0.2 * 2 ** min(failures, 8), LONGEST_RETRY) * random.uniform(0.5, 1))

    async def _list(self) -> str:
        gone = set(self.items)
        async for page in self._client.pages(self._path, selector=self._selector, limit=self._page):
            for item in page.objects():
                gone.discard(key := key_of(item))
                self._store(key, self._digest(item))
                await self._rest()
        for key in gone:
            self._store(key, None)
        self.synced.set()
        return str(page.metadata["resourceVersion"])

    async def _watch(self) -> None:
        async with self._client.watch(self._path, self._version, selector=self._selector) as events:
            self.interrupted = False
            async for event, item in events:
                if event != "BOOKMARK":
                    self._store(key_of(item), None if event == "DELETED" else self._digest(item))
                self._version = item["metadata"]["resourceVersion"]
                await self._rest()

    def _store(self, key: str, entry: T | None) -> None:
        before = self.items.get(key)
        if entry == before:
            return
        if entry is None:
            del self.items[key]
        else:
            self.items[key] = entry
        self._changed(key, before)
