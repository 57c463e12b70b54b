"""Gathers what the passes over an object found into its outcome."""

from collections.abc import Callable, Iterator, Sequence
from copy import replace
from typing import Any

from webhook import records
from webhook.documents import paths
from webhook.documents.frozen import Frozen
from webhook.documents.paths import Json, Path
from webhook.engine import messages, model
from webhook.engine.merge.evaluation import Evaluation
from webhook.engine.merge.plan import Merged
from webhook.engine.model import OBJECT, Finding, Part, Remembered, Rule, Target
from webhook.engine.result.outcome import Decision, Outcome
from webhook.workloads import parents

_RESULTS = ("unchanged", "met", "excepted", "applied", "warned", "audit", "guarded", "denied")
_COUNTED = ("excepted", "audit", "guarded", "denied")


class Pass(Frozen):
    """All that one pass of the pipeline gives."""

    def __init__(
        self,
        evaluation: Evaluation,
        findings: list[Finding],
        record: str | None,
        applied: set[str],
        edits: dict[Path, object],
    ) -> None:
        self.evaluation = evaluation
        self.findings = findings
        self.record = record
        self.applied = applied
        """The policies that wrote a value."""
        self.edits = edits
        """Changes that are not policy's values, and so are not recorded. None removes."""


Run = Callable[[Target], Pass]
"""Makes one pass over a target, with the policies that cover it."""


def outcome(
    operations: list[Json], passes: list[Pass], more: Sequence[Finding] = (), denial: str | None = None
) -> Outcome:
    findings: list[Finding] = []
    results: dict[str, str] = {}
    for each in passes:
        findings += each.findings
        for policy in each.evaluation.stack.policies + each.evaluation.audited:
            results[policy.name] = "applied" if policy.name in each.applied else "unchanged"
    findings += more
    if not findings:
        return Outcome(operations, tuple(results.items()), (), denial)
    for finding in findings:
        if finding.action in _COUNTED and (finding.policy in results or not finding.remembered):
            results[finding.policy] = max(
                results.get(finding.policy, "unchanged"), finding.action, key=_RESULTS.index
            )
    audited = messages.sentences([each for each in findings if each.action == "audit"])
    denial = denial or messages.denial(findings)
    return Outcome(operations, tuple(results.items()), findings, denial, messages.warnings(findings), audited)


def followed_by(mutated: Outcome, judged: Outcome) -> Outcome:
    """Return what an author sees of both calls together."""
    results = dict(mutated.results)
    for policy, result in judged.results:
        results[policy] = max(results.get(policy, result), result, key=_RESULTS.index)
    return replace(
        mutated,
        results=tuple(results.items()),
        findings=[*mutated.findings, *judged.findings],
        violations=judged.violations,
        denial=judged.denial,
        warnings=[*mutated.warnings, *judged.warnings],
        audited=[*mutated.audited, *judged.audited],
    )


def findings_of(result: Evaluation, first: list[Finding] | None = None) -> list[Finding]:
    """Return an evaluation's findings, in the order of its steps and then of its parts."""
    found = result.findings + first if first else result.findings.copy()
    for at, merged in enumerate(result.merged):
        if merged.findings:
            found += merged.findings
        for plan in merged.plans:
            if plan.unknown:
                found += [replace(each, part=result.parts[at].key) for each in plan.unknown]
    if found and result.target.record_key != records.KEY:
        return [replace(each, cluster_spec=_cluster_spec(result.target), refreshable=False) for each in found]
    return found


def audit_findings(real: Evaluation, trial: Evaluation) -> list[Finding]:
    """Say what the policies in Audit mode would do, given a trial in which they applied."""
    names = {policy.name for policy in real.audited}
    found = []
    for part, tried, merged in zip(real.parts, trial.merged, real.merged, strict=True):
        for rule in (write.rule for write in tried.writes if write.rule.policy in names):
            value, current = paths.get(tried.value, rule.path), paths.get(merged.value, rule.path)
            if value != current and not _goes_without_saying(rule, part):
                found.append(model.finding("audit", rule, "", part.key, value, current))
    for each in findings_of(trial):
        if each.policy in names and each.action in messages.AUDIT_WOULD:
            found.append(
                replace(each, action="audit", reason=messages.AUDIT_WOULD[each.action] + each.reason)
            )
    return found


def decisions(passes: Sequence[Pass], findings: Sequence[Finding]) -> list[Decision]:
    """List what was done to each field that a policy names."""
    found = [
        decision
        for result in (each.evaluation for each in passes)
        for part, merged in zip(result.parts, result.merged, strict=True)
        for decision in _decisions(part, merged, _cluster_spec(result.target))
    ]
    for each in findings:
        if each.action in ("audit", "guarded", "denied"):
            field = _field(each, each.part, each.cluster_spec)
            value = each.wanted if each.value is None else each.value
            about = (field, each.policy, each.source, value, each.previous, each.reason, each.enforced)
            found.append(Decision("audit" if each.action == "audit" else "guarded", *about))
    return found


def _decisions(part: Part, merged: Merged, cluster_spec: Path) -> Iterator[Decision]:
    def decision(action: Any, rule: Rule, previous: Any = None, reason: str = "") -> Decision:
        about = (_field(rule, part.key, cluster_spec), rule.policy, rule.source)
        path = records.absolute_path(part.key, rule.path, cluster_spec)
        return Decision(
            action, *about, paths.get(merged.value, rule.path), previous, reason, rule.enforced, path
        )

    for write in merged.writes:
        action = "set" if write.was is None else "overridden"
        yield decision("restored" if isinstance(write.rule, Remembered) else action, write.rule, write.was)
    written = {write.rule.path for write in merged.writes}
    for rule in {each.path: each for plan in merged.plans for each in plan.rules}.values():
        if (
            paths.get(merged.value, rule.path) is not None
            and rule.path not in written
            and rule.role != "seed"
        ):
            yield decision(
                "kept", rule, None, messages.AUTHOR_MEETS_IT if rule.enforced else messages.AUTHOR_SET_IT
            )


def _field(about: Rule | Finding, part: str, cluster_spec: Path) -> str:
    title = about.title if about.path[:1] in ((), ("scheduler",), ("kueue",)) else ""
    return title or messages.field_name(about.path, [part], cluster_spec)


def _cluster_spec(target: Target) -> Path:
    if target.parent and not target.kind.has_groups:
        return parents.JOB_TEMPLATE
    return (target.parent and target.parent.cluster_spec) or ("spec",)


def _goes_without_saying(rule: Rule, part: Part) -> bool:
    """Whether a value is an earlier one, or only follows from another that is reported."""
    in_template = part.key != OBJECT and rule.path[-1] != "schedulerName"
    return isinstance(rule, Remembered) or rule.role == "seed" or (rule.role == "scheduler" and in_template)
