"""How a stored cluster stands against today's policy, found by asking the engine for a refresh."""

import contextlib
from dataclasses import dataclass
from typing import Any, Literal

from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.engine import records
from webhook.engine.facts import Request
from webhook.engine.outcomes import Decision, Outcome
from webhook.tools import fields, offline
from webhook.workloads import clusters
from webhook.workloads.namespaces import Namespace

State = Literal["violating", "unpatched", "stale", "current", "opted-out"]
STATES: tuple[State, ...] = ("violating", "unpatched", "stale", "current", "opted-out")
LAGGING = STATES[:3]


@dataclass(frozen=True)
class Change:
    """One field that a refresh would change. No policy stands behind a value that it would withdraw."""

    field: str
    before: Any
    after: Any
    policy: str | None
    enforced: bool


@dataclass(frozen=True)
class Finding:
    namespace: str
    name: str
    state: State
    policies: list[str]
    changes: list[Change]
    pods: Literal["restart", "new-only", "unaffected"]
    """Whether KubeRay would replace every pod, or only the pods that it makes later would differ."""
    denial: str | None
    warnings: list[str]


def examine(stored: Json, namespace: Namespace, decide: offline.Decide, *, in_scope: bool) -> Finding:
    asked = paths.put(stored, paths.annotation(records.REFRESH), "audit")
    outcome = decide(Request(asked, namespace, stored))
    after = stored if outcome.denial else offline.patched(asked, outcome.patch)
    changes = _attributed(fields.changes(stored, after), after, outcome)
    state: State = "current"
    if not in_scope:
        state = "opted-out"
    elif outcome.denial or any(change.enforced for change in changes):
        state = "violating"
    elif changes:
        state = "stale" if records.read(stored) else "unpatched"
    specs = stored.get("spec") or {}, after.get("spec") or {}
    differ = bool(changes) and clusters.pods_differ(*specs)
    in_template = any(".template." in change.field for change in changes)
    return Finding(
        namespace=namespace.name,
        name=stored["metadata"].get("name") or "",
        state=state,
        policies=list(outcome.policies),
        changes=changes,
        pods="restart"
        if differ and clusters.restarts(*specs)
        else "new-only"
        if differ or in_template
        else "unaffected",
        denial=outcome.denial,
        warnings=outcome.warnings,
    )


def _attributed(changes: list[fields.Change], after: Json, outcome: Outcome) -> list[Change]:
    """Find the decision behind each change. Either may name a part of the other's field."""
    if not changes:
        return []
    at: dict[Path, Decision] = {}
    within: dict[Path, Decision] = {}
    for decision in sorted(outcome.decisions(), key=lambda each: each.enforced):
        if decision.action in ("set", "overridden") and (path := _position(after, decision.field)):
            at[path] = decision
            within |= {path[:length]: decision for length in range(1, len(path))}
    result = []
    for change in changes:
        path = _position(after, change.field)
        around = (at.get(path[:length]) for length in range(len(path), 0, -1))
        cause = next(filter(None, around), None) or within.get(path)
        policy, enforced = (cause.policy, cause.enforced) if cause else (None, False)
        result.append(Change(change.field, change.before, change.after, policy, enforced))
    return result


def _position(manifest: Json, field: str) -> Path:
    """Return where a field lies, so that two names for it compare equal. Empty if it is absent."""
    with contextlib.suppress(fields.FieldError):
        path, value = fields.lookup(manifest, field)
        if value is not None:
            return path
    return ()
