"""How each exception stands: how many objects use it, and whether it has expired or soon will."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from webhook.audit.findings import Finding
from webhook.documents import timestamps
from webhook.policy.model import PolicyException

EXPIRY_NOTICE_SECONDS = 14 * 24 * 3600

State = Literal["expired", "expiring", "in-use", "unused"]


@dataclass(frozen=True, slots=True)
class ExceptionUse:
    name: str
    state: State
    expires_at: str | None
    objects: int
    policies: tuple[str, ...]
    reason: str


def uses(
    exceptions: Iterable[PolicyException], findings: Iterable[Finding], now: float
) -> list[ExceptionUse]:
    counts = Counter(name for finding in findings for name in finding.exceptions)
    return [
        ExceptionUse(
            each.name,
            _state(each, counts[each.name], now),
            None if each.expires_at is None else timestamps.show(each.expires_at),
            counts[each.name],
            each.policies,
            each.reason,
        )
        for each in sorted(exceptions, key=lambda exception: exception.name)
    ]


def _state(exception: PolicyException, objects: int, now: float) -> State:
    if not exception.in_force(now):
        return "expired"
    if not exception.in_force(now + EXPIRY_NOTICE_SECONDS):
        return "expiring"
    return "in-use" if objects else "unused"
