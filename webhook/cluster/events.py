"""Events, where `kubectl describe` shows them. A `subject` is an object reference."""

import asyncio
import hashlib
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from webhook.admission.notices import MOST_CHARACTERS
from webhook.cluster import client
from webhook.documents.paths import Json

log = logging.getLogger(__name__)

_API = "v1/events"

Recorder = Callable[[str, str], Awaitable[None]]
"""Records a Warning Event on this replica's pod, given its reason and its message."""


async def warn(connection: client.Client, replica: str, subject: Json, reason: str, message: str) -> bool:
    """Record a new Event. Says whether that worked, and never fails."""
    event = _event(replica, subject, reason, message) | {"metadata": {"generateName": "raypolicy-"}}
    try:
        async with asyncio.timeout(1):  # Reloads wait for this, and have 2 s in all.
            await connection.create(client.path(_API, subject["namespace"]), event)
    except (client.ApiError, TimeoutError) as error:
        log.warning("could not record an Event", extra={"reason": reason, "error": str(error) or "timed out"})
        return False
    return True


async def record(connection: client.Client, replica: str, subject: Json, reason: str, message: str) -> None:
    """Record an Event, or raise its count if any replica has said the same before. Raises ApiError."""
    digest = hashlib.sha256(f"{subject['uid']} {reason} {message}".encode()).hexdigest()
    name, event = f"raypolicy-{digest[:20]}", _event(replica, subject, reason, message)
    try:
        await connection.create(client.path(_API, subject["namespace"]), event | {"metadata": {"name": name}})
    except client.ApiError as error:
        if error.status != 409:
            raise
        path = client.path(_API, subject["namespace"], name)
        count = (await connection.get(path)).get("count", 1) + 1
        await connection.patch(path, {"count": count, "lastTimestamp": event["lastTimestamp"]})


def _event(replica: str, subject: Json, reason: str, message: str) -> Json:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return {
        "involvedObject": subject,
        "type": "Warning",
        "reason": reason,
        "message": message[:MOST_CHARACTERS],
        "source": {"component": client.MANAGER},
        "reportingComponent": client.MANAGER,
        "reportingInstance": replica,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
