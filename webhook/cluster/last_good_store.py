"""The ConfigMap that keeps the last good version of each policy file, for replicas that start later."""

import asyncio
import base64
import logging

from webhook.cluster import client
from webhook.policy import last_good
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.definitions import Definition

log = logging.getLogger(__name__)

API = "v1/configmaps"
NAME = "raypolicy-last-good"
_KEY = "policies.json.gz"


async def read(connection: client.Client, namespace: str, crds: Crds = NO_CRDS) -> list[Definition]:
    """Raises ApiError. A ConfigMap that is missing or damaged holds nothing."""
    stored = await connection.find(client.path(API, namespace, NAME)) or {}
    if not (text := (stored.get("binaryData") or {}).get(_KEY)):
        return []
    try:
        return await asyncio.to_thread(last_good.decode, base64.b64decode(text), crds)
    except ValueError as error:
        log.warning("cannot read the last good policies", extra={"configmap": NAME, "error": str(error)})
        return []


async def write(connection: client.Client, good: list[Definition]) -> None:
    """Raises ApiError."""
    data = {"binaryData": {_KEY: base64.b64encode(await asyncio.to_thread(last_good.encode, good)).decode()}}
    try:
        await connection.patch(client.path(API, connection.namespace, NAME), data)
    except client.ApiError as error:
        if error.status != 404:
            raise
        await connection.create(client.path(API, connection.namespace), {"metadata": {"name": NAME}, **data})
