"""One namespace's findings as an OpenReports `Report`, which tools such as Policy Reporter show."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from webhook.audit.findings import Finding
from webhook.documents.paths import Json
from webhook.workloads.kinds import KINDS

API_VERSION = "openreports.io/v1alpha1"
API = f"{API_VERSION}/reports"
NAME = "raypolicy"
LEFT_OUT = "raypolicy.io/results-left-out"

MOST_BYTES = 512 * 1024
"""For all results together. etcd takes 1.5 MiB, but every dashboard reads the whole report at each change."""
_MOST_MESSAGES = 5
_LONGEST_MESSAGE = 300
_TIMESTAMP_BYTES = 48

# Each rule's result and severity, in the order in which they are kept when a report is full.
_RULES = {
    "violating": ("fail", "high"),
    "error": ("error", "medium"),
    "audit": ("warn", "medium"),
    "lagging": ("warn", "medium"),
    "warning": ("warn", "low"),
    "excepted": ("skip", "info"),
    "stale": ("warn", "low"),
}
_ORDER = list(_RULES)
_SUMMARY = ("pass", "fail", "warn", "error", "skip")


class _Entry(NamedTuple):
    rank: int
    kind: str
    name: str
    encoded: bytes
    size: int


class ReportBuilder:
    """Takes findings one at a time, and holds no more than twice what fits into a report."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._entries: list[_Entry] = []
        self._size = 0
        self._summary: Counter[str] = Counter()

    def add(self, finding: Finding, uid: str) -> None:
        """Add one result for each policy and category, however many fields it is about."""
        messages: dict[tuple[str, str], dict[str, None]] = {}
        for result in finding.results():
            messages.setdefault((result.category, result.policy), {})[result.message] = None
        if finding.denial and not any(category == "violating" for category, _ in messages):
            self.add_error(finding.kind, finding.name, uid, finding.denial)
        for (category, policy), texts in messages.items():
            self._add(category, policy, finding.kind, finding.name, uid, list(texts))
        self._summary["pass"] += len(set(finding.policies) - {policy for _, policy in messages})

    def add_error(self, kind: str, name: str, uid: str, reason: str) -> None:
        """Add an object that could not be judged, which is no one policy's doing."""
        self._add("error", NAME, kind, name, uid, [reason])

    def _add(self, rule: str, policy: str, kind: str, name: str, uid: str, messages: list[str]) -> None:
        outcome, severity = _RULES[rule]
        said = [each[:_LONGEST_MESSAGE] for each in messages[:_MOST_MESSAGES]]
        if len(messages) > _MOST_MESSAGES:
            said.append(f"and {len(messages) - _MOST_MESSAGES} more")
        resource = {"apiVersion": KINDS[kind].api_versions[0], "kind": kind, "namespace": self._namespace}
        result = {
            "source": NAME,
            "category": "Ray",
            "policy": policy[:_LONGEST_MESSAGE],
            "rule": rule,
            "result": outcome,
            "severity": severity,
            "message": "; ".join(said),
            "resources": [resource | {"name": name, "uid": uid}],
        }
        encoded = msgspec.json.encode(result)
        # The API server stores each of these characters as six.
        size = len(encoded) + 5 * sum(map(encoded.count, b"<>&")) + _TIMESTAMP_BYTES
        self._entries.append(_Entry(_ORDER.index(rule), kind, name, encoded, size))
        self._summary[outcome] += 1
        self._size += size
        if self._size > 2 * MOST_BYTES:
            self._trim()

    def _trim(self) -> None:
        self._entries.sort()
        while self._size > MOST_BYTES:
            self._size -= self._entries.pop().size

    def report(self) -> Json | None:
        """Return the report without its timestamps, or None if no policy concerns any object."""
        if not self._summary.total():
            return None
        self._trim()
        left_out = self._summary.total() - self._summary["pass"] - len(self._entries)
        metadata = {
            "name": NAME,
            "namespace": self._namespace,
            "labels": {"app.kubernetes.io/managed-by": NAME},
            "annotations": {LEFT_OUT: str(left_out)} if left_out else {},
        }
        # There is no `scope`: readers would take it for the subject of every result.
        return {
            "apiVersion": API_VERSION,
            "kind": "Report",
            "metadata": metadata,
            "source": NAME,
            "configuration": {"limits": {"statusFilter": list(_SUMMARY[1:])}},
            "summary": {key: self._summary[key] for key in _SUMMARY},
            "results": [msgspec.json.decode(entry.encoded) for entry in self._entries],
        }


def fingerprint(report: Json) -> int:
    """Return what two reports have in common if they say the same, whenever each result was first seen."""
    return hash((_canonical(report.get("summary")), *_result_keys(report)))


def replacing(report: Json, stored: Json | None, now: float) -> Json:
    """Return a report as it is to be written. Results that the stored one has keep their timestamps."""
    earlier = stored or {"metadata": {}}
    times = (each.get("timestamp") for each in earlier.get("results") or ())
    first_seen = dict(zip(_result_keys(earlier), times, strict=True))
    results = [
        each | {"timestamp": first_seen.get(key) or {"seconds": int(now), "nanos": 0}}
        for key, each in zip(_result_keys(report), report["results"], strict=True)
    ]
    metadata = earlier["metadata"] | report["metadata"]
    for field in ("labels", "annotations"):
        others = {
            key: text for key, text in (earlier["metadata"].get(field) or {}).items() if key != LEFT_OUT
        }
        metadata[field] = others | report["metadata"][field]
    return report | {"metadata": metadata, "results": results}


def _result_keys(report: Json) -> Iterator[bytes]:
    return (_canonical(each | {"timestamp": None}) for each in report.get("results") or ())


def _canonical(value: object) -> bytes:
    return msgspec.json.encode(value, order="sorted")
