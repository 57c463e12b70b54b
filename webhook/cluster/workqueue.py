"""A work queue like client-go's: a key is queued once, has one worker at a time, and is retried."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Hashable

FIRST_RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 60.0


class WorkQueue[K: Hashable]:
    def __init__(self) -> None:
        self.failures: dict[K, int] = {}
        """How often in a row each failing key has failed."""
        self._queue: asyncio.Queue[K] = asyncio.Queue()
        self._dirty: set[K] = set()
        self._processing: set[K] = set()
        self._retries: dict[K, asyncio.TimerHandle] = {}

    def add(self, key: K) -> None:
        if key not in self._dirty and key not in self._processing:
            self._queue.put_nowait(key)
        self._dirty.add(key)

    async def work(self, reconcile: Callable[[K], Awaitable[bool]]) -> None:
        """Pass keys to `reconcile` for ever. One for which it returns False comes back later."""
        while True:
            key = await self._queue.get()
            if retry := self._retries.pop(key, None):
                retry.cancel()
            self._dirty.remove(key)
            self._processing.add(key)
            succeeded = await reconcile(key)
            self._processing.remove(key)
            if key in self._dirty:
                self._queue.put_nowait(key)
            if succeeded:
                self.failures.pop(key, None)
            else:
                failures = self.failures[key] = self.failures.get(key, 0) + 1
                delay = min(
                    FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 16), MAX_RETRY_SECONDS
                ) * random.uniform(0.8, 1)
                self._retries[key] = asyncio.get_running_loop().call_later(delay, self.add, key)
            await asyncio.sleep(0)  # Thousands of keys that need no write would otherwise block the loop.
