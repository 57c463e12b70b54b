"""A wait that ends at a timeout, and that can always be cancelled."""

import asyncio
import contextlib


async def until_set(event: asyncio.Event, seconds: float | None) -> None:
    """Python 3.11's `wait_for` loses a cancellation that comes with the event, and a shutdown then hangs."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
