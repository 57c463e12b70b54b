"""An object as policy leaves it, with how it came about. The steps after the merge read this."""

from webhook.documents.frozen import Frozen
from webhook.engine.merge.plan import Merged
from webhook.engine.merge.stack import Choice, Stack
from webhook.engine.model import Ban, Finding, Part, Target
from webhook.engine.sources import Context
from webhook.policy.model import Policy
from webhook.workloads.versions import Version


class Evaluation(Frozen):
    def __init__(
        self,
        target: Target,
        context: Context,
        stack: Stack,
        audited: tuple[Policy, ...],
        parts: list[Part],
        merged: list[Merged],
        findings: list[Finding],
        bans: list[Ban],
        ray_version: Version | None,
        choice: Choice | None = None,
        scheduler_refused: bool = False,
    ) -> None:
        self.target = target
        self.context = context
        self.stack = stack
        self.audited = audited
        """The policies in Audit mode that match."""
        self.parts = parts
        self.merged = merged
        """One for each part."""
        self.findings = findings
        """Those that are not in `merged`."""
        self.bans = bans
        self.ray_version = ray_version
        """The Ray that a cluster ends up running."""
        self.choice = choice
        self.scheduler_refused = scheduler_refused
        """Whether the scheduler that policy asks for, or that the cluster had, is not used."""
