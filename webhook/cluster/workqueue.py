"""Keys that need attention: each queued once, worked on by one worker at a time, retried with back-off."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

FIRST_RETRY = 0.5
LONGEST_RETRY = 60.0


class WorkQueue(Generic[K]):
    def __init__(self) -> None:
        self.failures: dict[K, int] = {}
        """How often in a row each failing key has failed."""
        self._queue: asyncio.Queue[K] = asyncio.Queue()
        self._due: set[K] = set()
        self._active: set[K] = set()
        self._retries: dict[K, asyncio.TimerHandle] = {}

    def add(self, key: K) -> None:
        if key not in self._due and key not in self._active:
            self._queue.put_nowait(key)
        self._due.add(key)

    async def work(self, settle: Callable[[K], Awaitable[bool]]) -> None:
        """Pass keys to `settle` for ever. One for which it returns False comes back later."""
        while True:
            key = await self._queue.get()
            if retry := self._retries.pop(key, None):
                retry.cancel()
            self._due.remove(key)
            self._active.add(key)
            settled = await settle(key)
            self._active.remove(key)
            if key in self._due:
                self._queue.put_nowait(key)
            if settled:
                self.failures.pop(key, None)
            else:
                failures = self.failures[key] = self.failures.get(key, 0) + 1
                delay = min(FIRST_RETRY * 2 ** min(failures - 1, 16), LONGEST_RETRY) * random.uniform(0.8, 1)
                self._retries[key] = asyncio.get_running_loop().call_later(delay, self.add, key)
            await asyncio.sleep(0)  # A key that needs nothing never waits, and there may be thousands.
