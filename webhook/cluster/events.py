"""Warning Events, where `kubectl describe` shows them."""

import asyncio
import logging
from datetime import UTC, datetime

from webhook.cluster import client
from webhook.documents.paths import Json

log = logging.getLogger(__name__)

_MAX_MESSAGE_LENGTH = 1024


async def warn(connection: client.Client, replica: str, subject: Json, reason: str, message: str) -> bool:
    """Record an Event about `subject`, an object reference. Says whether that worked, and never fails."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    event = {
        "metadata": {"generateName": "raypolicy-"},
        "involvedObject": subject,
        "type": "Warning",
        "reason": reason,
        "message": message[:_MAX_MESSAGE_LENGTH],
        "source": {"component": client.MANAGER},
        "reportingComponent": client.MANAGER,
        "reportingInstance": replica,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        async with asyncio.timeout(1):  # Reloads wait for this, and have 2 s in all.
            await connection.create(client.path("v1/events", subject["namespace"]), event)
    except (client.ApiError, TimeoutError) as error:
        log.warning("could not record an Event", extra={"reason": reason, "error": str(error) or "timed out"})
        return False
    return True
