"""Keeps one namespace's heavy requests from holding up the others.

A request is answered in one piece, so whoever arrives behind ten heavy ones would wait for all ten. Once a
namespace has sent a heavy one, its next requests go one at a time, with a pause for everyone else between.
"""

import asyncio
import time
from typing import Final

HEAVY_SECONDS: Final = 0.02
_REMEMBERED_SECONDS = 1.0
# Long enough for a request that has arrived to be read, answered and written.
_PAUSE_SECONDS = 0.005


class Turns:
    def __init__(self) -> None:
        self.heavy: dict[str, float] = {}
        """The namespaces that have sent a heavy request, each with the time until which that counts."""
        self._line = asyncio.Lock()

    def note_heavy(self, namespace: str) -> None:
        self.heavy[namespace] = time.monotonic() + _REMEMBERED_SECONDS

    def must_wait(self, namespace: str) -> bool:
        now = time.monotonic()
        self.heavy = {name: until for name, until in self.heavy.items() if until > now}
        return namespace in self.heavy

    async def wait(self) -> None:
        async with self._line:
            await asyncio.sleep(_PAUSE_SECONDS)
