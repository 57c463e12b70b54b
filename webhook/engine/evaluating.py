"""Evaluates one object: reads its history, matches, merges and guards, until the result is settled."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from webhook.documents import equality, paths
from webhook.documents.paths import EMPTY, Json
from webhook.engine import (
    catalogs,
    finishing,
    guarding,
    history,
    layouts,
    queueing,
    records,
    rescheduling,
    scheduling,
    scopes,
    tying,
    updating,
)
from webhook.engine.catalogs import Authored, Shelf
from webhook.engine.history import Claims, Past
from webhook.engine.runs import Job, Run
from webhook.engine.scopes import Context, Note, Scope
from webhook.engine.stacks import Extras, Planner
from webhook.policy import substitution
from webhook.policy.model import Policy, Setting, weakest_rank
from webhook.schedulers import kueue
from webhook.workloads import clusters

MOST_GROUPS = 1000
MOST_CONTAINERS = 4000

_NO_POLICIES: frozenset[str] = frozenset()
_ATTEMPTS = 7


class TooLarge(Exception):
    """The object is past a limit that caps what one request can cost."""


def evaluate(job: Job, shelf: Shelf, planner: Planner, *, auditing: bool = False) -> Run:
    """Evaluate a job. With `auditing`, the policies in Audit mode apply as well."""
    parts = _split(job)
    past = history.read(job, parts)
    if past is None:
        return _attempt(job, shelf, planner, auditing, parts, None)
    if past.unreadable is not None:
        past.record = _remade(job, shelf, planner)
    for attempt in range(_ATTEMPTS):
        run = _attempt(job, shelf, planner, auditing, parts, past)
        if (lost := _lost(run, past)) and attempt < _ATTEMPTS - 3:
            past = replace(past, given_up=past.given_up | lost)
        elif (upheld := _upheld(run, past.claims)) != past.claims:
            past = replace(past, claims=upheld if attempt < _ATTEMPTS - 3 else {})
        else:
            break
        parts = _split(job)
    for scope in run.scopes:
        history.keep_entries(scope, past)
    return run


def _lost(run: Run, past: Past) -> set[tuple[str, paths.Path]]:
    existing = (scope for scope in run.scopes if scope.earlier)
    return {(scope.key, path) for scope in existing for path in history.lost(scope, past, run.left_out)}


def _remade(job: Job, shelf: Shelf, planner: Planner) -> records.Record | None:
    """Stand in for a stored record that cannot be read, with what the object would get today.

    Only the entries whose values the stored object holds will count.
    """
    return records.parse(finishing.record(evaluate(replace(job, old=None), shelf, planner)))


def _split(job: Job) -> list[Scope]:
    metadata = job.object.get("metadata") or EMPTY
    seed = None if job.kind == "Pod" else job.request.uid
    context = Context(job.request.namespace, job.object, metadata.get("name") or "", seed)
    return scopes.split(job.kind, job.object, context)


def _attempt(
    job: Job, shelf: Shelf, planner: Planner, auditing: bool, parts: list[Scope], past: Past | None
) -> Run:
    skip = _skip(job.object)
    if past is not None:
        history.recall(job, parts, past, _declined(job, shelf, past, skip), planner.environment)
    errors: dict[Policy, str] = {}
    policies = shelf.match(Authored(job.kind, parts, job.request), errors)
    before = None
    if job.old is not None and any(policy.enforce for policy in (*policies, *errors)):
        before = history.stored_scopes(job, parts, with_workers=shelf.has_conditions)
    old_errors: dict[Policy, str] = {}
    old_policies = shelf.match(Authored(job.kind, before, job.request), old_errors) if before else ()

    notes, skipped = [], _NO_POLICIES
    unpatched = past is not None and job.old is not None and not (past.patched or past.refreshing)
    if skip or errors or unpatched:
        notes = [_condition_note(policy, error, policy in old_errors) for policy, error in errors.items()]
        # A condition that failed on the stored object too must not block its updates, nor end the enforcing.
        lasting = [policy for policy in errors if policy in old_errors and policy.enforce]
        policies, old_policies = (catalogs.in_order((*each, *lasting)) for each in (policies, old_policies))
        skipped = frozenset(p.name for p in policies if unpatched or p in errors or _skips(skip, p))
    if past is not None:
        notes = [*past.notes, *notes]
    audited: tuple[Policy, ...] = ()
    if shelf.audits and not auditing:
        audited = tuple(policy for policy in policies if policy.audit)
        policies, old_policies = (tuple(p for p in each if not p.audit) for each in (policies, old_policies))

    head = parts[1] if len(parts) > 1 and parts[1].place == scopes.HEAD else None
    run = Run(job, parts, planner.stack(job.kind, policies, skipped), head, past, None, notes, audited)
    if before and run.stack.enforces:
        run.before = Run(job, before, planner.stack(job.kind, old_policies, skipped))
    first_notes = list(notes)
    if policies or (past and (past.patched or past.claims or past.refreshing)):
        _check_size(run)
        run.scheduler = (scheduling if run.starts_afresh else rescheduling).choose(run)
        _merge(run)
        while guarding.mend(run):
            _merge(run)
        if run.starts_afresh and scheduling.refuses_merged(run):
            for scope in run.scopes:
                scope.banned = frozenset()
            run.notes, run.left_out = list(first_notes), {}
            run.merged_spec = scopes.joined(run.scopes, "final")["spec"]
            run.scheduler = scheduling.choose(run)
            _merge(run)
            while guarding.mend(run):
                _merge(run)
        if run.stack.enforces_scheduler:
            scheduling.refuse_several(run)
    return run


def _merge(run: Run) -> None:
    root, stack = run.scopes[0], run.stack
    run.version = False
    if run.job.kind != "RayCluster":
        _merge_scope(run, root, True, None)
        return
    # The autoscaler's options depend on a field beside them, so start from a guess at that field.
    stated = paths.get(root.authored if root.old is None else root.old, clusters.AUTOSCALING)
    guess = stack.turns_autoscaling_on if stated is None and root.old is None else bool(stated)
    queue = queueing.first(run)
    _merge_scope(run, root, guess, queue)
    autoscaling = bool(paths.get(root.final, clusters.AUTOSCALING))
    queued = queueing.then(run, autoscaling) if queue or root.old is not None else None
    if autoscaling != guess or queued:
        _merge_scope(run, root, autoscaling, queued or queue)
    for scope in run.scopes[1:]:
        _merge_scope(run, scope, autoscaling, queued)
        while stack.ties and tying.merge(run, scope):
            _merge_scope(run, scope, autoscaling, queued)


def _merge_scope(run: Run, scope: Scope, autoscaling: bool, queue: Extras | None) -> None:
    if scope.earlier is None:
        run.stack.plan(scope, autoscaling, run.scheduler, queue).start(scope)
    else:
        updating.merge(run, scope, autoscaling, queue)


def _check_size(run: Run) -> None:
    if len(run.scopes) > MOST_GROUPS + 2:
        raise TooLarge(f"the cluster has more than {MOST_GROUPS} worker groups")
    reads = run.stack.reads_layout
    if reads[scopes.WORKER] or reads[run.job.kind]:
        lists = (names for scope in run.scopes for names in layouts.read(scope.authored, scope.place))
        if sum(map(len, lists)) > MOST_CONTAINERS:
            raise TooLarge(f"the object has more than {MOST_CONTAINERS} containers")


def _skip(document: Json | None) -> set[str] | None:
    text = records.text_of(document, records.SKIP)
    return {name.strip() for name in text.split(",")} if text else None


def _skips(skip: set[str] | None, policy: Policy) -> bool:
    return skip is not None and policy.skippable and ("*" in skip or policy.name in skip)


def _declined(job: Job, shelf: Shelf, past: Past, skip: set[str] | None) -> frozenset[str]:
    """Return the policies that this update starts to skip. Their earlier defaults are taken out."""
    if not skip or past.record is None:
        return _NO_POLICIES
    already = _skip(job.old) or set()
    names = past.record.policies() if "*" in skip else skip
    return _NO_POLICIES if "*" in already else frozenset(names) - already - shelf.unskippable


def _condition_note(policy: Policy, error: str, failed_before: bool) -> Note:
    setting = Setting(
        (), None, policy.name, weakest_rank(policy.name), f"{policy.file}:{policy.line}", title="match"
    )
    return Note(
        "denied" if policy.enforce and not (failed_before or policy.audit) else "warned", setting, error
    )


def _upheld(run: Run, claims: Claims) -> Claims:
    """Return the claims that today's policy bears out."""
    upheld = {}
    for scope in run.scopes:
        if scope.key in claims:
            written = {write.setting.path: write.setting for write in scope.writes}
            templates = [each for each in written.values() if isinstance(each.value, substitution.Template)]
            kept = [
                claim for claim in claims[scope.key] if _borne_out(run, scope, *claim, written, templates)
            ]
            if kept:
                upheld[scope.key] = kept
    return upheld


def _borne_out(
    run: Run,
    scope: Scope,
    claim: Setting,
    value: Any,
    written: dict[Any, Setting],
    templates: Iterable[Setting],
) -> bool:
    path = claim.path
    if path in written and equality.same(paths.get(scope.final, path), value, path):
        return True
    # A copy's values are derived again, such as the gang's name from its own.
    derived = isinstance(claim.value, substitution.Template) and not run.past.inherited
    if derived and any(t.value.raw == claim.value.raw and t.path[:-1] == path[:-1] for t in templates):
        return True
    # The rest were ours too, but something that has changed since makes them invalid.
    if claim.role == "scheduler" and run.scheduler_refused and claim.was is None:
        return claim.policy in run.stack.names
    if claim.role == "kueue" and paths.get(run.scopes[0].final, kueue.QUEUE) is None:
        return (scopes.OBJECT, kueue.QUEUE) in run.left_out
    return (scope.key, path) in run.left_out and equality.same(run.left_out[scope.key, path], value, path)
