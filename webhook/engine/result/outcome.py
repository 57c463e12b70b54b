"""The one result of a request, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from webhook.documents.paths import Json, Path
from webhook.engine.model import Finding


@dataclass(frozen=True, slots=True)
class Decision:
    """What was done to one field that a policy names."""

    action: Literal["set", "kept", "overridden", "restored", "guarded", "audit"]
    field: str
    policy: str
    source: str
    value: Any = None
    previous: Any = None
    reason: str = ""
    enforced: bool = False
    path: Path = ()
    """Where the value is, from the top of the object. Empty where nothing was stored."""


class Outcome(msgspec.Struct, frozen=True):
    operations: Sequence[Json] = ()
    """The patch, whose values are shared with the policies. Use `patch` for one that may be changed."""
    results: tuple[tuple[str, str], ...] = ()
    """Each policy that matched, and what became of it:
    unchanged, met, excepted, applied, warned, audit, guarded or denied.
    """
    findings: Sequence[Finding] = ()
    denial: str | None = None
    warnings: list[str] = []
    audited: Sequence[str] = ()
    """The warnings about what policies in Audit mode would do."""
    decisions: Sequence[Decision] = ()
    """Filled in by `Engine.trace` and `Engine.explain`."""
    unmatched: Mapping[str, str] = {}
    """Why each other policy does not match. Filled in by `Engine.explain`."""
    about: Mapping[str, Mapping[str, str]] = {}
    """The description and contact of each policy that matched. Filled in by `Engine.explain`."""
    violations: Sequence[Finding] = ()
    """The findings about `require`, which are `enforced`, and about `warn`. The title names the key."""

    @property
    def exceptions(self) -> list[Finding]:
        """One finding for each policy that an exception lifts. Its title is the exception's name."""
        return list({each.policy: each for each in self.findings if each.action == "excepted"}.values())

    @property
    def patch(self) -> list[Json]:
        copy: list[Json] = [] if self.denial else msgspec.json.decode(msgspec.json.encode(self.operations))
        return copy

    @property
    def policies(self) -> list[str]:
        return [name for name, result in self.results if result != "excepted"]
