"""How background work waits: for an event with a timeout, and for admission requests to go first."""

import asyncio
import contextlib
import time

BACKGROUND = 10
"""The `factor` of `give_way` for work that nobody is waiting for."""
_MAX_PAUSE_SECONDS = 0.02


async def until_set(event: asyncio.Event, seconds: float | None) -> None:
    """Wait for an event, but no longer than this."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def give_way(factor: float = 1) -> None:
    """Sleep in proportion to how busy the event loop is, so that admission requests go first."""
    started = time.monotonic()
    for _ in range(3):  # An admission request takes up to three turns of the loop.
        await asyncio.sleep(0)
    await asyncio.sleep(factor * min(10 * (time.monotonic() - started), _MAX_PAUSE_SECONDS))
