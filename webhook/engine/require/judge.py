"""Decides which violations deny a request, and which are only reported."""

import dataclasses
from collections.abc import Callable, Mapping
from copy import replace

from webhook.documents.paths import EMPTY
from webhook.engine import limits, match
from webhook.engine.match import NamespacePolicies
from webhook.engine.model import Action, Finding, Target
from webhook.engine.require import checks, wording
from webhook.engine.require.checks import Violation
from webhook.engine.require.workload import Family, Workload
from webhook.engine.result.outcome import Outcome
from webhook.engine.result.report import Run
from webhook.policy import cel
from webhook.policy.model import Policy
from webhook.policy.requirements import Requirements
from webhook.workloads import clusters, parents
from webhook.workloads.kinds import rayservice
from webhook.workloads.kinds.adapter import Kind

_STANDINGS = ("met", "warned", "audit", "denied")


def judge(target: Target, covering: Mapping[Kind, NamespacePolicies], run: Run) -> Outcome:
    """Judge the final object by the policies with requirements, which `covering` has for each kind."""
    outcome = _judge(Family(target, run), target, covering, run)
    if target.kind is rayservice.KIND and target.old is not None and not outcome.denial:
        # KubeRay may overwrite the running cluster instead, and an existing group gets no new defaults.
        in_place = _judge(Family(target, run, in_place=True), target, covering, run)
        return in_place if in_place.denial else outcome
    return outcome


def _judge(family: Family, target: Target, covering: Mapping[Kind, NamespacePolicies], run: Run) -> Outcome:
    findings: list[Finding] = []
    results: dict[str, str] = {}
    denying: dict[Policy, list[Finding]] = {}
    for kind, policies in covering.items():
        workload = family.workload(kind)
        matching, errors = policies.matching(workload.target, workload.subject.parts)
        if kind.has_groups and workload.borrows_cluster():
            errors = {}
        if policies.exceptions:
            matching, errors, lifted = match.without_excepted(
                workload.target, policies, workload.subject.parts, matching, errors
            )
            findings += lifted
            results |= {each.policy: "excepted" for each in lifted}
        earlier = _Earlier(target, kind, policies, run)
        for policy in (*matching, *errors):
            found = _findings(policy, errors.get(policy), workload, earlier, target)
            findings += found
            results[policy.name] = (
                max([each.action for each in found], key=_STANDINGS.index) if found else "met"
            )
            if found and results[policy.name] == "denied":
                denying[policy] = [each for each in found if each.action == "denied"]
    if not findings:
        return Outcome(results=tuple(results.items()))
    return Outcome(
        results=tuple(results.items()),
        findings=findings,
        violations=[each for each in findings if each.action != "excepted"],
        denial=wording.denial(denying),
        warnings=[wording.warning(each) for each in findings if each.action in ("warned", "audit")],
        audited=[wording.warning(each) for each in findings if each.action == "audit"],
    )


def _findings(
    policy: Policy, error: str | None, workload: Workload, earlier: _Earlier, request: Target
) -> list[Finding]:
    found = []
    for violation in _violations(policy.require, error, workload):
        if earlier.had(policy, violation):
            found.append(_finding("warned", violation, policy, policy.require, wording.NOT_WORSE))
        elif _made_by_kuberay(request) and not request.request.refresh:
            found.append(_finding("warned", violation, policy, policy.require, wording.MADE_BY_KUBERAY))
        else:
            found.append(_finding("audit" if policy.audit else "denied", violation, policy, policy.require))
    for violation in _violations(policy.warn, None if error and policy.require else error, workload):
        found.append(_finding("warned", violation, policy, policy.warn))
    return found


def _finding(
    action: Action, violation: Violation, policy: Policy, block: Requirements, note: str = ""
) -> Finding:
    reason, required = violation.reason + note, block is policy.require
    return Finding(
        action, reason, policy.name, title=violation.requirement, source=block.source, enforced=required
    )


def _violations(block: Requirements, match_error: str | None, workload: Workload) -> list[Violation]:
    """What cannot be judged counts as a violation, so that nothing gets past a limit unseen."""
    if not block:
        return []
    if match_error:
        return [Violation("match", match_error)]
    if workload.borrows_cluster():
        block = dataclasses.replace(block, ray_version=None)
        if workload.target.kind.has_groups:
            block = dataclasses.replace(block, labels=(), rules=())
    try:
        return checks.violations(block, workload)
    except limits.TooLarge as error:
        return [Violation("size", str(error), checks.ALWAYS_WORSE)]


def _made_by_kuberay(target: Target) -> bool:
    """Whether this creates the cluster or job of a parent, which was judged when its author applied it."""
    owner = clusters.owner(target.object.get("metadata") or EMPTY)
    return target.old is None and target.request.by_operator and owner.get("kind") in parents.CLUSTER_SPEC


class _Earlier:
    """What the stored object already breaks. It is judged only once the new one has broken something."""

    def __init__(self, target: Target, kind: Kind, policies: NamespacePolicies, run: Run) -> None:
        self._target = target
        self._kind = kind
        self._policies = policies
        self._run = run
        self._judge: Callable[[Policy], list[Violation]] | None = None
        self._degrees: dict[Policy, dict[str, Violation]] = {}

    def had(self, policy: Policy, violation: Violation) -> bool:
        if self._target.old is None:
            return False
        if policy not in self._degrees:
            self._judge = self._judge or self._prepared()
            self._degrees[policy] = {each.requirement: each for each in self._judge(policy)}
        before = self._degrees[policy].get(violation.requirement)
        return before is not None and violation.degree <= before.degree

    def _prepared(self) -> Callable[[Policy], list[Violation]]:
        target = self._target
        old = {**(target.old or EMPTY), "kind": target.kind.name}
        # With a meter of its own, the stored object's rules cannot fail for what the new one has spent.
        stored = replace(target, object=old, request=replace(target.request, object=old), meter=cel.Meter())
        workload = Family(stored, self._run).workload(self._kind)
        matching, errors = self._policies.matching(workload.target, workload.subject.parts)
        return lambda policy: (
            _violations(policy.require, errors.get(policy), workload)
            if policy in matching or policy in errors
            else []
        )
