"""What the benchmarks that run replicas beside a real API server have in common."""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from testbed import webhooks

HELD_LEASE = {
    "apiVersion": "coordination.k8s.io/v1",
    "kind": "Lease",
    "metadata": {"name": "raypolicy", "namespace": "default"},
    "spec": {
        "holderIdentity": "bench",
        "leaseDurationSeconds": 3600,
        "renewTime": "2100-01-01T00:00:00.000000Z",
    },
}
"""While this exists, no replica leads."""


def in_parallel[T](work: Callable[[T], object], items: Iterable[T]) -> None:
    """Do the work for each item, a few at a time, and raise the first error."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, items))


def metric(replica: webhooks.Webhook, name: str) -> float:
    """Return the sum of a metric over all of its labels."""
    return sum(map(float, re.findall(rf"^{name}\S* (\S+)$", replica.metrics(), re.MULTILINE)))
