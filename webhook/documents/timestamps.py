"""Points in time as Kubernetes writes them, and as seconds since the epoch."""

import re
from datetime import UTC, datetime

DESCRIPTION = "a time with its zone, such as 2027-03-01T00:00:00Z, or a date, which starts at midnight UTC"

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d))?", re.ASCII)


def parse(text: str) -> float | None:
    """Return None for text that is no such time."""
    if not _RFC_3339.fullmatch(text):
        return None
    try:
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC).timestamp()
    except ValueError, OverflowError:
        return None


def show(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
