"""What an audit says about one stored object."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from webhook.audit.changes import Change, PodEffect
from webhook.audit.pod_lag import Lag

State = Literal["violating", "unpatched", "stale", "lagging", "current", "opted-out"]
STATES: tuple[State, ...] = get_args(State)
BEHIND = STATES[:4]
"""The states that call for action, the worst first."""

Category = Literal["violating", "stale", "lagging", "audit", "warning", "excepted"]
CATEGORIES: tuple[Category, ...] = get_args(Category)


@dataclass(frozen=True, slots=True)
class Result:
    """One thing that one policy has to say about an object."""

    category: Category
    policy: str
    message: str
    """It quotes no value that could be a secret, so it may be stored where others read it."""


@dataclass(frozen=True, slots=True)
class Finding:
    """How one stored object stands. The engine's `Finding` is one remark about one request."""

    kind: str
    namespace: str
    name: str
    state: State
    policies: tuple[str, ...]
    """All that match the object today."""
    changes: tuple[Change, ...]
    """What a refresh of a cluster would change. Any other kind gets these only when it is created again."""
    pods: PodEffect
    lags: tuple[Lag, ...]
    denial: str | None
    """Why a refresh would be denied, or the object cannot be judged."""
    warnings: tuple[str, ...]
    """What else a refresh would warn of, such as a value that it has to leave out."""
    verdicts: tuple[Result, ...]
    """Denials, broken requirements, what Audit mode would do, and the policies that an exception lifts."""
    exceptions: tuple[str, ...]
    """The names of the exceptions that it uses."""

    @property
    def is_listed(self) -> bool:
        """A namespace may have thousands of pods that no policy concerns. Those are passed over."""
        return self.kind != "Pod" or bool(self.policies or self.changes or self.verdicts)

    def results(self) -> Iterator[Result]:
        """Yield the changes, the lags and the verdicts alike, each with the policy behind it."""
        yield from self.verdicts
        for change in self.changes:
            if change.policy:
                category: Category = "violating" if change.enforced else "stale"
                verb = "enforces" if change.enforced else "gives"
                yield Result(category, change.policy, f"{change.field} is not what the policy {verb}")
            elif change.previous_policy:
                yield Result(
                    "stale", change.previous_policy, f"{change.field} is no longer set by the policy"
                )
        for lag in self.lags:
            # Pods' names and number are left out, so that a report does not change as a cluster scales.
            yield Result("lagging", lag.policy, f"running pods are older than {lag.field}")
