"""What each replica serves, published where the leader and `raypolicy status` can read it.

Each replica keeps one annotation of a shared Lease up to date. One object needs only one name in a Role.
"""

import contextlib
import time
from collections.abc import Iterator

import msgspec

from webhook.cluster import client, election
from webhook.documents import names, paths
from webhook.documents.paths import Json

NAME = "raypolicy-replicas"
RENEW_SECONDS = 3.0
LIFETIME_SECONDS = 12.0
"""A replica whose report is older counts as gone."""

_PREFIX = "replicas.raypolicy.io/"


class ReplicaReport(msgspec.Struct, frozen=True, rename="camel"):
    replica: str
    version: str
    """The release of raypolicy that it runs."""
    revision: str
    """The revision of all policies in force, from files and resources together."""
    files_revision: str
    problems: list[str] = []
    """Why the policy files are refused, and what is served instead."""
    not_ready: list[str] = []
    """The resources that are not in force as they are written, each with the reason."""
    resource_versions: dict[str, int] = {}
    """For each kind of policy resource, the version up to which every change is in force."""
    renewed: float = 0.0
    """Seconds since the epoch, by the replica's own clock."""


async def read(connection: client.Client, namespace: str) -> list[ReplicaReport]:
    """Return the reports of the replicas that are alive, going by this machine's clock."""
    lease = await connection.find(client.path(election.API, namespace, NAME))
    return [each for each in _reports(lease) if time.time() - each.renewed < 2 * LIFETIME_SECONDS]


class ReplicaReports:
    """One replica's access to the reports."""

    def __init__(self, connection: client.Client, replica: str) -> None:
        self._client = connection
        self._replica = replica
        self._path = client.path(election.API, connection.namespace, NAME)
        self._first_seen: dict[str, tuple[float, float]] = {}

    async def publish(self, report: ReplicaReport) -> None:
        text = msgspec.json.encode(msgspec.structs.replace(report, renewed=time.time())).decode()
        metadata = {"annotations": {_annotation(self._replica): text}}
        try:
            lease = await self._client.patch(self._path, {"metadata": metadata})
        except client.ApiError as error:
            if error.status != 404:
                raise
            collection = client.path(election.API, self._client.namespace)
            lease = await self._client.create(collection, {"metadata": {"name": NAME, **metadata}})
        if lapsed := set(_reports_by_replica(lease)) - {each.replica for each in self._alive(lease)}:
            await self._remove(lapsed)

    async def withdraw(self) -> None:
        """Remove our report, so that the leader stops waiting for us. If this fails, the report expires."""
        with contextlib.suppress(client.ApiError):
            await self._remove({self._replica})

    async def alive(self) -> list[ReplicaReport]:
        return self._alive(await self._client.find(self._path))

    def _alive(self, lease: Json | None) -> list[ReplicaReport]:
        """A report lapses when we have seen it unchanged for long, so that clocks need not agree."""
        now, reports = time.monotonic(), _reports_by_replica(lease)
        for name, report in reports.items():
            if self._first_seen.get(name, (None,))[0] != report.renewed:
                self._first_seen[name] = report.renewed, now
        self._first_seen = {name: self._first_seen[name] for name in reports}
        return [each for name, each in reports.items() if now - self._first_seen[name][1] < LIFETIME_SECONDS]

    async def _remove(self, replicas: set[str]) -> None:
        annotations = dict.fromkeys(map(_annotation, replicas))
        await self._client.patch(self._path, {"metadata": {"annotations": annotations}})


def _annotation(replica: str) -> str:
    return _PREFIX + names.distinct(replica, 63)


def _reports_by_replica(lease: Json | None) -> dict[str, ReplicaReport]:
    return {each.replica: each for each in _reports(lease)}


def _reports(lease: Json | None) -> Iterator[ReplicaReport]:
    for key, text in (paths.get(lease or {}, ("metadata", "annotations")) or {}).items():
        if key.startswith(_PREFIX):
            with contextlib.suppress(msgspec.DecodeError):
                yield msgspec.json.decode(text, type=ReplicaReport)
