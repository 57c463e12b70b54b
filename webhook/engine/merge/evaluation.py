"""An object as policy leaves it, with how it came about. The steps after the merge read this."""

from collections.abc import Sequence

import msgspec

from webhook.engine.merge.plan import Merged
from webhook.engine.merge.stack import Choice, Stack
from webhook.engine.model import Ban, Finding, Part, Target
from webhook.engine.sources import Context
from webhook.policy.model import Policy
from webhook.workloads.versions import Version


class Evaluation(msgspec.Struct, frozen=True):
    target: Target
    context: Context
    stack: Stack
    audited: tuple[Policy, ...]
    """The policies in Audit mode that match."""
    parts: list[Part]
    merged: list[Merged]
    """One for each part."""
    findings: Sequence[Finding] = ()
    """Those that are not in `merged`."""
    bans: Sequence[Ban] = ()
    ray_version: Version | None = None
    """The Ray that a cluster ends up running."""
    choice: Choice | None = None
    scheduler_refused: bool = False
    """Whether the scheduler that policy asks for, or that the cluster had, is not used."""
