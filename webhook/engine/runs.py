"""One evaluation of one object: what its steps share."""

from typing import Any, Literal

import msgspec

from webhook.documents.paths import Json, Path
from webhook.engine.facts import Request
from webhook.engine.scopes import Note, Scope
from webhook.engine.stacks import Stack
from webhook.policy.model import Policy
from webhook.schedulers import kueue
from webhook.workloads import versions


class Job(msgspec.Struct):
    """What is to be evaluated: the request's object, or the cluster that it embeds."""

    kind: str
    request: Request
    object: Json
    old: Json | None
    record_key: str
    embedded: bool = False
    named: bool = True
    """Whether the object has the name that its pods' gang will be known by."""


class Run(msgspec.Struct):
    job: Job
    scopes: list[Scope]
    stack: Stack
    head: Scope | None = None
    past: Any = None
    """What earlier requests left, as `history.Past`."""
    before: "Run | None" = None
    """The stored object as its author wrote it, if today's `enforce` has to be compared with it."""

    notes: list[Note] = []
    """Those that outlast a merge. The others are in the scopes."""
    audited: tuple[Policy, ...] = ()
    """The policies in Audit mode that match."""
    left_out: dict[tuple[str, Path], Any] = {}
    """The defaults that guards have left out, by scope and path."""
    scheduler: Any = None
    """The `scheduling.Choice`."""
    scheduler_refused: bool = False
    merged_spec: Json | None = None
    """Set where policy's own values make the scheduler refuse the cluster."""
    applied: set[str] = set()
    """The policies that the record names."""
    version: versions.Version | Literal[False] | None = False
    """False until it is asked for."""

    @property
    def starts_afresh(self) -> bool:
        """Whether the whole object gets today's policy."""
        return self.job.old is None or self.past.refreshing

    # The facts that guards can name.

    def ray_version(self) -> versions.Version | None:
        if self.version is False:
            head = self.head
            heads = (head.final, head.authored) if head else ()
            self.version = versions.ray_version(self.scopes[0].final.get("spec"), *heads)
        return self.version

    def parent_object(self) -> Json | None:
        return self.job.request.object if self.job.embedded else None

    def old_object(self) -> Json | None:
        return None if self.job.old is None else self.job.request.old

    def old_cluster(self) -> Json | None:
        return self.job.old

    def has_kueue(self) -> bool:
        return self.stack.planner.environment.has(*kueue.APIS)
