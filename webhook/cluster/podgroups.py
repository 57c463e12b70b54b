"""The desired state of one PodGroup, and the writes that bring the stored one to it."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import msgspec

from webhook import gangs
from webhook.cluster import client
from webhook.documents import paths, quantities
from webhook.documents.paths import Json
from webhook.schedulers import registry
from webhook.workloads.namespaces import Namespace

_DEFAULT_QUEUE = "default"
_REQUESTED_QUEUE = "raypolicy.io/queue"
"""Holds the queue that we asked for, unless that is the default one."""


class Key(NamedTuple):
    api: str
    namespace: str
    name: str


class PodGroupError(Exception):
    """A problem to report in an Event on the RayCluster. `reason` is the Event's reason."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class DesiredPodGroup:
    """The PodGroup that a RayCluster needs. The reconciler caches nothing else of the cluster."""

    key: Key
    cluster: str
    uid: str
    queue: str | None
    fingerprint: bytes
    manifest: bytes

    @classmethod
    def of(cls, cluster: Json, namespace: Namespace) -> Self | None:
        group = gangs.pod_group(cluster, namespace)
        if group is None:
            return None
        key = Key(
            f"{group['apiVersion']}/podgroups", group["metadata"]["namespace"], group["metadata"]["name"]
        )
        name, uid = cluster["metadata"]["name"], cluster["metadata"]["uid"]
        queue = group["spec"].get("queue")
        if queue not in (None, _DEFAULT_QUEUE):
            group["metadata"]["annotations"] = {_REQUESTED_QUEUE: queue}
        return cls(key, name, uid, queue, fingerprint(key.api, group), msgspec.json.encode(group))


def fingerprint(api: str, group: Json) -> bytes:
    """Return a hash that is equal for two PodGroups that mean the same.

    A scheduler writes the whole group when it updates the status. That respells quantities and drops zeros.
    """
    spec = {
        field: value
        for field, value in (group.get("spec") or {}).items()
        if value and _can_change(api, field)
    }
    if _has_assigned_queue(group):
        spec["queue"] = _DEFAULT_QUEUE
    if isinstance(resources := spec.get("minResources"), dict):
        spec["minResources"] = {name: str(quantities.parse(amount)) for name, amount in resources.items()}
    meaning = spec, paths.get(group, paths.annotation(_REQUESTED_QUEUE)), _owner(group), _labelled(group)
    return hashlib.blake2b(msgspec.json.encode(meaning, order="sorted"), digest_size=16).digest()


class PodGroupWriter:
    """Writes PodGroups. It reads each one again before changing it, since the cache may be behind."""

    def __init__(self, connection: client.Client, writes: Counter[str]) -> None:
        self._client = connection
        self._writes = writes
        self._stored_as: dict[Key, tuple[bytes, bytes]] = {}

    def satisfies(self, found: bytes | None, desired: DesiredPodGroup) -> bool:
        """Whether a stored group is the desired one, allowing for server-side defaults and webhooks."""
        return found == desired.fingerprint or self._stored_as.get(desired.key) == (
            desired.fingerprint,
            found,
        )

    async def create(self, desired: DesiredPodGroup) -> None:
        try:
            await self._post(desired)
        except client.ApiError as error:
            if error.status != 409:
                raise
            await self.repair(desired)

    async def repair(self, desired: DesiredPodGroup) -> None:
        path = client.path(*desired.key)
        group = await self._client.find(path)
        if group is None:
            return await self._post(desired)
        # A restore from a backup may have lost the field managers, but not the label and the owner.
        if not (_made_by_us(group) or (_labelled(group) and _owner(group) == desired.uid)):
            message = f"PodGroup {desired.key.name} was not made by raypolicy, which leaves it as it is"
            raise PodGroupError("PodGroupConflict", message)
        if _owner(group) not in (None, desired.uid):
            # It is left over from an earlier cluster of this name, and so is its status.
            await self._delete(path, group)
            return await self._post(desired)
        if not self.satisfies(fingerprint(desired.key.api, group), desired):
            stored = await self._client.replace(path, _repaired(group, desired))
            self._record_write("update", desired, stored)
        return None

    async def remove(self, key: Key) -> None:
        path = client.path(*key)
        group = await self._client.find(path)
        if group and _made_by_us(group) and not group["metadata"].get("deletionTimestamp"):
            await self._delete(path, group)

    def forget(self, key: Key) -> None:
        self._stored_as.pop(key, None)

    async def _post(self, desired: DesiredPodGroup) -> None:
        collection = client.path(desired.key.api, desired.key.namespace)
        self._record_write(
            "create", desired, await self._client.create(collection, msgspec.json.decode(desired.manifest))
        )

    async def _delete(self, path: str, group: Json) -> None:
        try:
            await self._client.delete(path, uid=group["metadata"]["uid"])
        except client.ApiError as error:
            if error.status != 404:  # The garbage collector was quicker.
                raise
        self._writes["delete"] += 1

    def _record_write(self, verb: str, desired: DesiredPodGroup, stored: Json) -> None:
        self._writes[verb] += 1
        self.forget(desired.key)
        if (found := fingerprint(desired.key.api, stored)) != desired.fingerprint:
            self._stored_as[desired.key] = desired.fingerprint, found


def _repaired(group: Json, desired: DesiredPodGroup) -> Json:
    manifest, api = msgspec.json.decode(desired.manifest), desired.key.api
    spec = {field: value for field, value in (group.get("spec") or {}).items() if not _can_change(api, field)}
    spec |= {field: value for field, value in manifest["spec"].items() if _can_change(api, field)}
    if desired.queue == _DEFAULT_QUEUE and _has_assigned_queue(group):
        spec["queue"] = group["spec"]["queue"]
    stored, ours = group["metadata"], manifest["metadata"]
    others = {key: text for key, text in (stored.get("annotations") or {}).items() if key != _REQUESTED_QUEUE}
    metadata = {
        "labels": (stored.get("labels") or {}) | ours["labels"],
        "annotations": others | ours.get("annotations", {}),
        "ownerReferences": ours["ownerReferences"],
    }
    return group | {"metadata": stored | metadata, "spec": spec}


def _can_change(api: str, field: str) -> bool:
    mutable = registry.BY_API[api].mutable
    return mutable is None or field in mutable


def _has_assigned_queue(group: Json) -> bool:
    """Whether a group's queue is what became of the default one when we created it.

    Volcano's webhook swaps that for the namespace's queue. What a webhook changes stays in our entry of
    managedFields, while a later edit by someone else moves it to theirs.
    """
    if not paths.get(group, ("spec", "queue")) or paths.get(group, paths.annotation(_REQUESTED_QUEUE)):
        return False
    return not any(
        entry.get("manager") != client.MANAGER
        and paths.get(entry, ("fieldsV1", "f:spec", "f:queue")) is not None
        for entry in group["metadata"].get("managedFields") or ()
    )


def _made_by_us(group: Json) -> bool:
    """Whether managedFields names us. A label would not do, since anyone can copy or remove one."""
    return any(
        entry.get("manager") == client.MANAGER for entry in group["metadata"].get("managedFields") or ()
    )


def _labelled(group: Json) -> bool:
    return bool(gangs.MANAGED_BY.items() <= (group["metadata"].get("labels") or {}).items())


def _owner(group: Json) -> str | None:
    owners = group["metadata"].get("ownerReferences") or ()
    return next((owner["uid"] for owner in owners if owner["kind"] == "RayCluster"), None)
