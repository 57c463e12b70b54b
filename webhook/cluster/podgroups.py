"""The desired state of one PodGroup, and the writes that bring the stored one to it."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import msgspec

from webhook.cluster import client
from webhook.documents import quantities
from webhook.documents.paths import Json
from webhook.engine import gangs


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
    def of(cls, cluster: Json) -> Self | None:
        group = gangs.pod_group(cluster)
        if group is None:
            return None
        key = Key(
            f"{group['apiVersion']}/podgroups", group["metadata"]["namespace"], group["metadata"]["name"]
        )
        name, uid = cluster["metadata"]["name"], cluster["metadata"]["uid"]
        return cls(key, name, uid, group["spec"].get("queue"), fingerprint(group), msgspec.json.encode(group))


def fingerprint(group: Json) -> bytes:
    """Return a hash that is equal for two PodGroups that mean the same.

    A scheduler writes the whole group when it updates the status. That respells quantities and drops zeros.
    """
    spec = {field: value for field, value in (group.get("spec") or {}).items() if value}
    if isinstance(resources := spec.get("minResources"), dict):
        spec["minResources"] = {name: str(quantities.parse(amount)) for name, amount in resources.items()}
    meaning = spec, _owner(group), _labelled(group)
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
        if not self.satisfies(fingerprint(group), desired):
            manifest = msgspec.json.decode(desired.manifest)
            metadata = group["metadata"]
            metadata["labels"] = (metadata.get("labels") or {}) | manifest["metadata"]["labels"]
            metadata["ownerReferences"] = manifest["metadata"]["ownerReferences"]
            stored = await self._client.replace(path, group | {"spec": manifest["spec"]})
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
        if (found := fingerprint(stored)) != desired.fingerprint:
            self._stored_as[desired.key] = desired.fingerprint, found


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
