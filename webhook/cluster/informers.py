"""An informer: lists and watches one collection, and caches only what its user needs of each object."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable

from webhook.cluster.client import ApiError, Client
from webhook.documents.paths import Json

log = logging.getLogger(__name__)


MAX_RETRY_SECONDS = 5.0
BUSY_TRIES = 5
"""The API server answers 429 while it fills its cache of a new CRD. That is logged after this many tries."""


def key_of(item: Json) -> str:
    """Return "NAMESPACE/NAME", or only the name for a cluster-scoped object."""
    metadata = item["metadata"]
    name: str = metadata["name"]
    return f"{metadata['namespace']}/{name}" if "namespace" in metadata else name


class Informer[T]:
    """Lists, then watches, and lists again when the watch cannot be resumed.

    `transform` turns an object into its cache entry, or into None to leave it out. An entry is replaced only
    by one that differs. `changed` is called with the key and the previous entry after each change.
    `pause` is awaited after each object, so that a long list does not block the event loop.
    With `name`, only that object is watched, so a role that is limited to that name is enough.
    """

    def __init__(
        self,
        client: Client,
        path: str,
        transform: Callable[[Json], T | None],
        changed: Callable[[str, T | None], None],
        *,
        selector: str = "",
        name: str = "",
        page: int = 100,
        pause: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0),
    ) -> None:
        self.items: dict[str, T] = {}
        self.synced = asyncio.Event()
        self.interrupted = False
        """Whether the watch is down, so that the cache may be out of date."""
        self._client = client
        self._path = path
        self._transform = transform
        self._changed = changed
        self._selector = selector
        self._fields = f"metadata.name={name}" if name else ""
        self._page = page
        self._pause = pause
        self._version = ""

    @property
    def version(self) -> str:
        """The resourceVersion up to which every change has been seen. It is empty during a list."""
        return self._version

    async def run(self) -> None:
        failures, logged = 0, False
        while True:
            started = time.monotonic()
            try:
                self._version = self._version or await self._list()
                await self._watch()
                failures = 0
            except Exception as error:
                # Admission runs in this process, so no error here may end it.
                status = error.status if isinstance(error, ApiError) else 500
                self.interrupted = True
                failures = 1 if time.monotonic() - started > 2 * MAX_RETRY_SECONDS else failures + 1
                # Other errors may mean that our resourceVersion is unusable, so we list again. The API server
                # answers 410 if the version is too old, and 504 if it is too new, as after a restore.
                if status not in (0, 401, 403, 429):
                    self._version = ""
                logged = logged and failures > 1
                if not logged and status != 410 and (status != 429 or failures >= BUSY_TRIES):
                    logged = True
                    log.warning("a watch failed", extra={"path": self._path, "error": repr(error)})
            await asyncio.sleep(min(0.2 * 2 ** min(failures, 8), MAX_RETRY_SECONDS) * random.uniform(0.5, 1))

    def transform_again(self, item: Json) -> None:
        """Replace an object's entry, because something else that `transform` reads has changed."""
        self._store(key_of(item), self._transform(item))

    async def _list(self) -> str:
        gone = set(self.items)
        async for page in self._client.pages(
            self._path, selector=self._selector, fields=self._fields, limit=self._page
        ):
            for item in page.objects():
                gone.discard(key := key_of(item))
                self._store(key, self._transform(item))
                await self._pause()
        for key in gone:
            self._store(key, None)
        self.synced.set()
        return str(page.metadata["resourceVersion"])

    async def _watch(self) -> None:
        async with self._client.watch(
            self._path, self._version, selector=self._selector, fields=self._fields
        ) as events:
            self.interrupted = False
            async for event, item in events:
                if event != "BOOKMARK":
                    self._store(key_of(item), None if event == "DELETED" else self._transform(item))
                self._version = item["metadata"]["resourceVersion"]
                await self._pause()

    def _store(self, key: str, entry: T | None) -> None:
        before = self.items.get(key)
        if entry == before:
            return
        if entry is None:
            del self.items[key]
        else:
            self.items[key] = entry
        self._changed(key, before)
