"""Counts of what audits found, for metrics and for the status of policies."""

from collections import Counter
from dataclasses import dataclass, field

from webhook.audit.findings import CATEGORIES, Finding, State

MATCHED = "matched"
COUNTED = (MATCHED, *CATEGORIES)
"""What is counted for each policy."""


@dataclass(slots=True)
class Tally:
    """Numbers of objects. One with several results of a category from one policy counts once."""

    by_state: Counter[State] = field(default_factory=Counter)
    by_policy: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By a policy's name and one of `COUNTED`."""
    by_exception: Counter[str] = field(default_factory=Counter)

    def add(self, finding: Finding) -> None:
        self.by_state[finding.state] += 1
        self.by_policy.update((policy, MATCHED) for policy in finding.policies)
        self.by_policy.update({(result.policy, result.category) for result in finding.results()})
        self.by_exception.update(set(finding.exceptions))

    def include(self, other: Tally) -> None:
        self.by_state.update(other.by_state)
        self.by_policy.update(other.by_policy)
        self.by_exception.update(other.by_exception)

    def exclude(self, other: Tally) -> None:
        self.by_state -= other.by_state
        self.by_policy -= other.by_policy
        self.by_exception -= other.by_exception
