"""One pass over one object. This file is the only place that knows the order of the steps:

    split
    repeat, until Verify finds no value that turned out to be the author's:
        recall
        match
        schedule
        repeat, until no guard bans or keeps anything:
            merge
            guard
        verify
    record
    advise

Each step is a function in a module or folder of its own, which takes frozen values and returns new ones.
"""

from copy import replace

from webhook import records
from webhook.documents import paths
from webhook.documents.paths import EMPTY, Path
from webhook.engine import limits, load_errors, match, messages, parts, sources, team_values
from webhook.engine.guards import advice, check
from webhook.engine.history import recall, record, verify
from webhook.engine.history.past import NO_PAST, Past, read_past, with_stand_in
from webhook.engine.match import Matched, NamespacePolicies
from webhook.engine.merge import adjustments, token_auth
from webhook.engine.merge.evaluation import Evaluation
from webhook.engine.merge.part import Before, Inputs, merge_part, with_restored_values
from webhook.engine.merge.plan import NOTHING_BANNED, Banned, Merged, Merger
from webhook.engine.merge.stack import Stack
from webhook.engine.model import OBJECT, Ban, Finding, Part, Target
from webhook.engine.result import report
from webhook.engine.result.report import Pass
from webhook.engine.scheduling import choose, existing, kueue
from webhook.policy.substitution import Template
from webhook.workloads import clusters, parents


def run(target: Target, policies: NamespacePolicies) -> Pass:
    """Evaluate a target, and work out its record and findings. Raises TooLarge."""
    result, past = _evaluate(target, policies, auditing=False)
    findings = report.findings_of(result, _audit(result, policies) if result.audited else None)
    name = _name(result)
    text, applied = _record(result, past, name)
    limits.check_record(text, result, past.record)
    findings += advice.advice(result, name)
    if result.stack.broken:
        findings += load_errors.denials(result)
    return Pass(result, findings, text, applied, _edits(result, name))


def _evaluate(target: Target, policies: NamespacePolicies, *, auditing: bool) -> tuple[Evaluation, Past]:
    sent = parts.split(target.kind, target.object)
    past = read_past(target, sent)
    if past is NO_PAST:
        return _apply_with_team_limits(target, policies, sent, past, auditing), past
    if past.unreadable is not None:
        # What the object would get today stands in for the record. Only the values that it holds count.
        today, its_past = _evaluate(replace(target, old=None), policies, auditing=False)
        past = with_stand_in(past, target, _record(today, its_past, _name(today))[0])
    skipped, attempt = match.newly_skipped(target, policies, past.policies()), 0
    memories = recall.memories_of(target, sent, past)
    while True:
        recalled, findings = recall.recall(target, sent, memories, past, skipped)
        result = _apply_with_team_limits(target, policies, recalled, past, auditing)
        if (revised := verify.revised(past, result, attempt)) is None:
            return replace(result, findings=[*findings, *result.findings]) if findings else result, past
        past, attempt = revised, attempt + 1


def _apply_with_team_limits(
    target: Target, policies: NamespacePolicies, object_parts: list[Part], past: Past, auditing: bool
) -> Evaluation:
    """Apply policy, and again if the platform's limits have to see what a team's policies added."""
    result = _match_and_merge(target, policies, object_parts, past, auditing)
    if not (policies.selective_limits and (result.stack.has_teams or past.has_teams)):
        return result
    views = (
        team_values.added_to(part.visible, merged.value, (write.rule for write in merged.writes))
        for part, merged in zip(result.parts, result.merged, strict=True)
    )
    seen = [replace(part, with_teams=view) for part, view in zip(object_parts, views, strict=True)]
    return _match_and_merge(target, policies, seen, past, auditing)


def _match_and_merge(
    target: Target, policies: NamespacePolicies, object_parts: list[Part], past: Past, auditing: bool
) -> Evaluation:
    """Apply policy to an object as its author wrote it."""
    context = sources.context_in(target, object_parts, object_parts[0].authored)
    if past.has_restored_entries:
        object_parts = [with_restored_values(Merger(target, context), part) for part in object_parts]
        context = sources.context_in(target, object_parts, object_parts[0].visible)
    afresh = target.old is None or past.refreshing

    # A cluster that never had policy applied gets no defaults until it is refreshed.
    matched = match.match(target, policies, object_parts, defaults=afresh or past.patched, auditing=auditing)
    stack = target.cache.get(Stack, target.kind, matched.policies, matched.skipped)
    if not (matched.policies or past.patched or past.claims or past.refreshing):
        untouched = [Merged(part.authored, [], [], [], ()) for part in object_parts]
        version = check.ray_version(object_parts, untouched) if target.kind.has_groups else None
        return Evaluation(
            target, context, stack, matched.audited, object_parts, untouched, matched.findings, [], version
        )
    limits.check(object_parts, stack, target.cache)
    before = _before(target, matched) if stack.enforces else None

    # A scheduler can refuse the cluster as policy leaves it. One is then chosen a second time.
    refusal = None
    while True:
        if afresh:
            scheduling = choose.for_new(target, stack, object_parts, refusal)
        else:
            scheduling = existing.for_existing(target, context, stack, before, object_parts, past.scheduler)
        if scheduling.leaves:
            object_parts = [recall.withdrawing(part, existing.earlier_keys(part)) for part in object_parts]
        choice, merger = scheduling.choice, Merger(target, context)
        inputs = Inputs(merger, stack, choice, scheduling.imposed, past.refreshing, before)
        object_parts, merged, guarded = _merge_and_guard(target, inputs, object_parts)
        if not afresh or scheduling.wanted is None:
            break
        refusal = choose.refusal(scheduling.wanted, object_parts, [each.value for each in merged])
        if refusal is None:
            break

    findings = [*matched.findings, *scheduling.findings, *guarded.findings]
    if stack.enforces_scheduler:
        findings += choose.deny_mixed_schedulers(stack, object_parts[1:], (each.value for each in merged[1:]))
    return Evaluation(
        target,
        context,
        stack,
        matched.audited,
        object_parts,
        merged,
        findings,
        guarded.bans,
        guarded.ray_version,
        choice,
        scheduling.refused,
    )


def _before(target: Target, matched: Matched) -> Before | None:
    if matched.before is None:
        return None
    return Before(
        stack=target.cache.get(Stack, target.kind, matched.before, matched.skipped),
        autoscaling=not target.kind.has_groups or bool(paths.get(target.old, clusters.AUTOSCALING)),
    )


def _merge_and_guard(
    target: Target, inputs: Inputs, object_parts: list[Part]
) -> tuple[list[Part], list[Merged], check.Verdict]:
    """Merge until no guard has anything more to leave out or to keep. The verdict sums up all rounds."""
    banned: dict[str, Banned] = {}
    bans: list[Ban] = []
    findings: list[Finding] = []
    while True:
        merged = _merge(target, inputs, object_parts, banned)
        verdict = check.check(target, object_parts, merged)
        for ban in [ban for each in merged for ban in each.bans] + verdict.bans:
            banned[ban.part] = banned.get(ban.part, NOTHING_BANNED) | ban.keys
            bans.append(ban)
            findings += ban.findings
        findings += verdict.findings
        if verdict.kept:
            kept = {each.part: each.values for each in verdict.kept}
            object_parts = [
                recall.keeping(p, kept[at]) if at in kept else p for at, p in enumerate(object_parts)
            ]
        elif not verdict.bans:
            return object_parts, merged, check.Verdict(verdict.ray_version, bans, findings, verdict.kept)


def _merge(
    target: Target, inputs: Inputs, object_parts: list[Part], banned: dict[str, Banned]
) -> list[Merged]:
    root, stack, own_bans = object_parts[0], inputs.stack, banned.get(OBJECT, NOTHING_BANNED)
    if not target.kind.has_groups:
        return [merge_part(inputs, root, True, None, own_bans)]
    # The autoscaler's options and Kueue's keys depend on fields beside them, so start from a guess at those.
    stated = paths.get(root.authored if root.stored is None else root.stored, clusters.AUTOSCALING)
    guess = stack.turns_autoscaling_on if stated is None and root.stored is None else bool(stated)
    queue = kueue.queue_settings(target, stack)
    own = merge_part(inputs, root, guess, queue, own_bans)
    autoscaling = clusters.autoscales(own.value)
    queued = kueue.queued_settings(target, stack, root, own, autoscaling) if queue or root.memory else None
    if autoscaling != guess or queued:
        own = merge_part(inputs, root, autoscaling, queued or queue, own_bans)
    merged, rules = [own], 0
    for group in object_parts[1:]:
        left_out = banned.get(group.key, NOTHING_BANNED) if banned else NOTHING_BANNED
        one = merge_part(inputs, group, autoscaling, queued, left_out)
        merged.append(one)
        rules += len(one.plans[0].rules)
        if rules > limits.MOST_RULES:
            raise limits.TooLarge(messages.TOO_MANY_RULES.format(most=limits.MOST_RULES))
    return token_auth.completed(inputs, object_parts, merged, banned)


def _audit(real: Evaluation, policies: NamespacePolicies) -> list[Finding]:
    try:
        return report.audit_findings(real, _evaluate(real.target, policies, auditing=True)[0])
    except limits.TooLarge as error:
        return [messages.advice(messages.NOT_AUDITED, reason=error)]


def _record(result: Evaluation, past: Past, name: str) -> tuple[str | None, set[str]]:
    queued = kueue.is_managed(result.target, result.merged[0]) and parts.head_of(result.parts) is not None
    return record.write(result, past, name, queued=queued)


def _name(result: Evaluation) -> str:
    """Return the object's name. One that we completed from `generateName` counts only if a value uses it."""
    name = result.context.name
    if not name or result.target.object["metadata"].get("name"):
        return name
    values = (adjustments.operand(write.rule) for each in result.merged for write in each.writes)
    read = (
        reference.source for value in values if isinstance(value, Template) for reference in value.references
    )
    return "" if sources.NAMING.isdisjoint(read) else name


def _edits(result: Evaluation, name: str) -> dict[Path, object]:
    target = result.target
    metadata = target.object.get("metadata") or EMPTY
    edits: dict[Path, object] = {}
    if name and not metadata.get("name"):
        edits["metadata", "name"] = name
    if target.kind.has_groups:
        if records.REFRESH in (metadata.get("annotations") or EMPTY):
            edits[paths.annotation(records.REFRESH)] = None
        if result.stack.kueue and kueue.suspends(target, result.merged[0]):
            edits[parents.suspend_path(target.request.object)] = True
    return edits
