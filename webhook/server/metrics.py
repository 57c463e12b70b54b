"""Counts of admission requests, kept in plain containers and put into shape only when scraped.

A prometheus_client counter takes a lock and looks up its labels on every increment, which would be
a tenth of a request's cost.
"""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any, Final

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

from webhook.workloads.kinds import KINDS

BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0)
REFUSALS = ("not_a_review", "over_limit", "overloaded", "slow_client", "not_ready", "too_many_connections")

# These labels come from the request. Other values count as "other", which bounds the number of series.
_KINDS: Final = tuple(KINDS)
_OPERATIONS: Final = ("CREATE", "UPDATE")
_MAX_PENDING: Final = 1024

Outcomes = tuple[tuple[str, str], ...]


class AdmissionMetrics:
    def __init__(self) -> None:
        self.refusals = Counter(dict.fromkeys(REFUSALS, 0))
        self._pending: dict[Any, int] = {}
        """Counts by kind, operation, result and outcomes."""
        self._requests: Counter[tuple[str, str, str]] = Counter()
        self._dry_runs: Counter[tuple[str, str, str]] = Counter()
        self._outcomes: Counter[tuple[str, str]] = Counter()
        self._buckets = [0] * (len(BUCKETS) + 1)
        self._seconds = 0.0
        # A series that first appears at 1 shows no increase, and would hide the first error from an alert.
        for kind, operation in itertools.product(_KINDS, _OPERATIONS):
            self._requests[kind, operation, "error"] = 0

    def count(self, kind: str, operation: str, result: str, outcomes: Outcomes, seconds: float) -> None:
        self._buckets[bisect.bisect_left(BUCKETS, seconds)] += 1
        self._seconds += seconds
        key: Any = (
            kind if kind in _KINDS else "other",
            operation if operation in _OPERATIONS else "other",
            result,
            outcomes,
        )
        self._pending[key] = self._pending.get(key, 0) + 1
        if len(self._pending) > _MAX_PENDING:
            self._flush()

    def count_dry_run(self, kind: str, operation: str, result: str, seconds: float) -> None:
        """A GitOps tool makes a dry run at every sync, and those would drown what really happened."""
        self._buckets[bisect.bisect_left(BUCKETS, seconds)] += 1
        self._seconds += seconds
        self._dry_runs[
            kind if kind in _KINDS else "other", operation if operation in _OPERATIONS else "other", result
        ] += 1

    def keep_only(self, policies: set[str]) -> None:
        """Forget the series of policies that are gone, so that renames do not pile up."""
        self._flush()
        self._outcomes = Counter({key: count for key, count in self._outcomes.items() if key[0] in policies})

    def _flush(self) -> None:
        for (kind, operation, result, outcomes), count in self._pending.items():
            self._requests[kind, operation, result] += count
            for outcome in outcomes:
                self._outcomes[outcome] += count
        self._pending.clear()

    def collect(self) -> Iterator[Metric]:
        self._flush()
        for name, about, counts in (
            ("raypolicy_admission_requests", "Reviews answered, other than dry runs.", self._requests),
            ("raypolicy_admission_dry_runs", "Dry runs answered.", self._dry_runs),
        ):
            family = CounterMetricFamily(name, about, labels=("kind", "operation", "result"))
            for labels, count in counts.items():
                family.add_metric(labels, count)
            yield family
        outcomes = CounterMetricFamily(
            "raypolicy_policy_outcomes", "What each matching policy did.", labels=("policy", "outcome")
        )
        for outcome, count in self._outcomes.items():
            outcomes.add_metric(outcome, count)
        refusals = CounterMetricFamily(
            "raypolicy_admission_refusals", "Requests refused before any policy ran.", labels=("reason",)
        )
        for reason, count in self.refusals.items():
            refusals.add_metric((reason,), count)
        yield from (outcomes, refusals)
        yield HistogramMetricFamily(
            "raypolicy_admission_duration_seconds",
            "Time from a review's last byte to its answer.",
            buckets=list(zip((*map(str, BUCKETS), "+Inf"), itertools.accumulate(self._buckets), strict=True)),
            sum_value=self._seconds,
        )
