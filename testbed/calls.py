"""The API server's own count of its calls to our hooks, which also counts those that nobody answered."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator

from testbed.controlplane import ControlPlane

_SERIES = re.compile(
    r'^apiserver_admission_webhook_request_total\{.*name="([^".]+)\.(?:auto\.)?raypolicy\.io".*\} (\S+)$',
    re.MULTILINE,
)


def _totals(plane: ControlPlane) -> Counter[str]:
    totals: Counter[str] = Counter()
    for hook, count in _SERIES.findall(plane.api.request("GET", "/metrics").body):
        totals[hook] += int(float(count))
    return totals


@contextlib.contextmanager
def counted(plane: ControlPlane) -> Iterator[Counter[str]]:
    """Gives a counter that, after the block, holds its calls by the first word of each hook's name."""
    calls: Counter[str] = Counter()
    before = _totals(plane)
    yield calls
    calls.update(_totals(plane) - before)
