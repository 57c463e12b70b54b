"""Finds the policies that match an object, without looking at those that are for someone else."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import replace
from typing import Final

from webhook import records
from webhook.documents import paths, selectors
from webhook.documents.frozen import Frozen
from webhook.documents.paths import EMPTY, Json
from webhook.engine import authors_view, messages, parts, team_values
from webhook.engine.cache import Cache, Weighed
from webhook.engine.model import Finding, Part, Target
from webhook.engine.subject import Subject
from webhook.policy.conditions import ConditionError
from webhook.policy.matchers import Match
from webhook.policy.model import Policy, PolicyException
from webhook.workloads import pods
from webhook.workloads.namespaces import Namespace

_Candidate = tuple[Policy, tuple[Match, ...]]
"""A policy that covers a namespace, with those of its exclusions that do."""

_NAME: Final = ""
"""Stands for the namespace's name among its labels."""
# Each takes a few hundred bytes, since it only refers to the namespace and to shared policies.
_MOST_NAMESPACES: Final = 10_000
_SKIP: Final = paths.annotation(records.SKIP)
_NONE: Final[frozenset[str]] = frozenset()
_NO_ERRORS: Final[dict[Policy, str]] = {}


class Matched(Frozen):
    def __init__(
        self,
        policies: tuple[Policy, ...],
        skipped: frozenset[str],
        audited: tuple[Policy, ...],
        before: tuple[Policy, ...] | None,
        findings: list[Finding],
    ) -> None:
        self.policies = policies
        """Weakest first."""
        self.skipped = skipped
        """Those whose defaults do not apply."""
        self.audited = audited
        """The policies in Audit mode that match, which are not among `policies`."""
        self.before = before
        """Those that match the stored object, where today's `enforce` has to be compared with it."""
        self.findings = findings


def match(
    target: Target, covering: NamespacePolicies, new: list[Part], *, defaults: bool, auditing: bool
) -> Matched:
    """Match the object as its author wrote it. With `auditing`, policies in Audit mode count like others."""
    policies, errors = covering.matching(target, new)
    only_enforce = _NONE
    if new[0].with_teams is not None:
        policies, errors, only_enforce = _with_teams(target, covering, new, policies, errors)
    findings: list[Finding] = []
    if covering.exceptions:
        policies, errors, findings = without_excepted(target, covering, new, policies, errors)
    before, old_errors = None, _NO_ERRORS
    if target.old is not None and any(policy.enforce for policy in (*policies, *errors)):
        stored = _stored(target, new, covering)
        before, old_errors = covering.matching(target, stored)
        if new[0].with_teams is not None:
            before, old_errors, _ = _with_teams(target, covering, stored, before, old_errors)
        if covering.exceptions:
            before, old_errors, _ = without_excepted(target, covering, stored, before, old_errors)
    skip, skipped = skip_list(target.object), only_enforce
    if skip or errors or not defaults:
        findings += [_failed(policy, error, policy in old_errors) for policy, error in errors.items()]
        # A condition that failed on the stored object too must not block its updates, nor end the enforcing.
        lasting = [policy for policy in errors if policy in old_errors and policy.enforce]
        policies = _in_order((*policies, *lasting))
        before = None if before is None else _in_order((*before, *lasting))
        skipped |= frozenset(p.name for p in policies if not defaults or p in errors or _is_skipped(p, skip))
    if auditing or not covering.audits:
        return Matched(policies, skipped, (), before, findings)
    audited = tuple(policy for policy in policies if policy.audit)
    return Matched(_applying(policies), skipped, audited, before and _applying(before), findings)


def _with_teams(
    target: Target,
    covering: NamespacePolicies,
    object_parts: list[Part],
    policies: tuple[Policy, ...],
    errors: dict[Policy, str],
) -> tuple[tuple[Policy, ...], dict[Policy, str], frozenset[str]]:
    """Add, and name, the platform's limits that match only once a team's values are in the object."""
    seen = [replace(part, visible=part.with_teams or part.visible) for part in object_parts]
    more, more_errors = covering.matching(target, seen)
    unmatched = covering.selective_limits.difference(policies, errors)
    added = unmatched.intersection(more)
    errors = {**errors, **{policy: error for policy, error in more_errors.items() if policy in unmatched}}
    return _in_order((*policies, *added)), errors, frozenset(policy.name for policy in added)


def without_excepted(
    target: Target,
    covering: NamespacePolicies,
    object_parts: list[Part],
    policies: tuple[Policy, ...],
    errors: dict[Policy, str],
) -> tuple[tuple[Policy, ...], dict[Policy, str], list[Finding]]:
    """Take the policies that an exception lifts out of what `matching` gave, and add a finding for each."""
    subject, findings = Subject(target, object_parts), {}
    for policy in (*policies, *errors):
        for exception in covering.exceptions.get(policy, ()):
            if _exempts(exception, subject):
                source = f"{exception.file}:{exception.line}"
                findings[policy] = Finding(
                    "excepted", exception.reason, policy.name, title=exception.name, source=source
                )
                break
    remaining = {policy: error for policy, error in errors.items() if policy not in findings}
    return tuple(each for each in policies if each not in findings), remaining, [*findings.values()]


def _exempts(exception: PolicyException, subject: Subject) -> bool:
    try:
        return exception.in_force(subject.target.request.now) and not exception.match.object_failure(subject)
    except ConditionError:
        return False


def enforce_differs(target: Target, covering: NamespacePolicies, ownerless: Json) -> bool:
    """Whether `enforce` would treat the target otherwise if it did not claim to be made by KubeRay."""

    def enforcing(document: Json) -> set[Policy]:
        split = parts.split(target.kind, document)
        policies, errors = covering.matching(target, split)
        if covering.exceptions:
            policies, errors, _ = without_excepted(target, covering, split, policies, errors)
        return {policy for policy in (*policies, *errors) if policy.enforce and not policy.audit}

    found = enforcing(ownerless)
    return any(map(_spares_kuberays, found)) or found != enforcing(target.object)


def skip_list(document: Json | None) -> frozenset[str]:
    """Return the policies that `raypolicy.io/skip` names, which may be "*"."""
    text: str | None = paths.get(document, _SKIP)
    return frozenset(name.strip() for name in text.split(",")) if text else _NONE


def newly_skipped(target: Target, covering: NamespacePolicies, remembered: Iterable[str]) -> frozenset[str]:
    """Return those of the record's policies that this update starts to skip."""
    skip = skip_list(target.object)
    already = skip_list(target.old) if skip else skip
    if not skip or "*" in already:
        return _NONE
    return frozenset(remembered if "*" in skip else skip) - already - covering.unskippable


def _is_skipped(policy: Policy, skip: frozenset[str]) -> bool:
    return policy.skippable and ("*" in skip or policy.name in skip)


def _applying(policies: tuple[Policy, ...]) -> tuple[Policy, ...]:
    return tuple(policy for policy in policies if not policy.audit)


def _in_order(policies: Iterable[Policy]) -> tuple[Policy, ...]:
    return tuple(sorted(policies, key=lambda policy: (policy.priority, policy.name)))


def _failed(policy: Policy, error: str, failed_before: bool) -> Finding:
    denies = (policy.enforce or policy.load_error) and not (failed_before or policy.audit)
    source = f"{policy.file}:{policy.line}"
    return Finding("denied" if denies else "warned", error, policy.name, title="match", source=source)


def _stored(target: Target, new: list[Part], covering: NamespacePolicies) -> list[Part]:
    """Return the stored object's parts with their author's view. Only CEL needs the workers."""
    if covering.has_conditions:
        return authors_view.all_stored(target, new)
    return [
        authors_view.as_stored(p, target.cache)
        for p in new[:2]
        if p.memory and not p.key.startswith("worker")
    ]


class _LabelIndex[T]:
    """Items, each filed under the rarest label that its selector requires."""

    def __init__(self, items: list[tuple[T, selectors.Selector]]) -> None:
        self._filed: dict[str, dict[str, list[T]]] = {}
        self._loose: list[T] = []
        crowds = Counter(need for _, selector in items for need in selector)
        for item, selector in items:
            if exact := [need for need in selector if need.operator == "In"]:
                rarest = min(exact, key=crowds.__getitem__)
                for value in rarest.values:
                    self._filed.setdefault(rarest.key, {}).setdefault(value, []).append(item)
            else:
                self._loose.append(item)

    def find(self, labels: Mapping[str, str]) -> list[T]:
        found = self._loose
        for key in self._filed.keys() & labels.keys():
            found = found + self._filed[key].get(labels[key], [])
        return found


class NamespacePolicies(Weighed):
    """The policies for one kind that cover a namespace."""

    def __init__(
        self, candidates: tuple[_Candidate, ...], exceptions: tuple[tuple[Policy, PolicyException], ...]
    ) -> None:
        self.exceptions: dict[Policy, list[PolicyException]] = {}
        for policy, exception in exceptions:
            self.exceptions.setdefault(policy, []).append(exception)
        self.any = bool(candidates)
        self.reads_user = any(policy.reads_user for policy, _ in candidates)
        selective = [each for each in candidates if each[0].match.reads_object or each[1]]
        self._always = tuple(p for p, exclusions in candidates if not (p.match.reads_object or exclusions))
        self._always_for_ray_pods = tuple(p for p in self._always if not p.match.skips_ray_pods)
        self._selective = (
            _LabelIndex([(each, each[0].match.selector) for each in selective]) if selective else None
        )
        self.unskippable = frozenset(policy.name for policy, _ in candidates if not policy.skippable)
        self.has_conditions = any(m.conditions for p, exclusions in selective for m in (p.match, *exclusions))
        self.has_conditions |= any(exception.match.conditions for _, exception in exceptions)
        self.enforces = any((p.enforce or p.load_error) and not p.audit for p, _ in candidates)
        self.selective_limits = frozenset(p for p, _ in candidates if team_values.is_selective_limit(p))
        self.requires = any(policy.require and not policy.audit for policy, _ in candidates)
        enforcing = [(policy, exclusions) for policy, exclusions in candidates if policy.enforce]
        self.enforces_by_owner = any(
            _reads_owner(policy, (*exclusions, *(each.match for each in self.exceptions.get(policy, ()))))
            for policy, exclusions in enforcing
        )
        self.audits = any(policy.audit for policy, _ in candidates)
        self.size = 512 * len(candidates)

    def matching(
        self, target: Target, object_parts: list[Part]
    ) -> tuple[tuple[Policy, ...], dict[Policy, str]]:
        """Return the policies that match, and the error of each whose conditions cannot be evaluated."""
        metadata = object_parts[0].visible.get("metadata") or EMPTY
        is_ray_pod = target.kind.is_pod and pods.owner_kind(metadata) == "RayCluster"
        always = self._always_for_ray_pods if is_ray_pod else self._always
        if self._selective is None:
            return always, _NO_ERRORS
        subject, matched, errors = Subject(target, object_parts), list(always), {}
        for policy, exclusions in self._selective.find(subject.labels()):
            try:
                if _object_failure(policy, exclusions, subject) is None:
                    matched.append(policy)
            except ConditionError as error:
                errors[policy] = str(error)
        return _in_order(matched), errors


class PolicyIndex:
    """All the policies for one kind."""

    def __init__(
        self, policies: Iterable[Policy], exceptions: Iterable[PolicyException], cache: Cache
    ) -> None:
        self._exceptions: dict[str, list[PolicyException]] = {}
        for exception in exceptions:
            for name in exception.policies:
                self._exceptions.setdefault(name, []).append(exception)
        self._policies = _in_order(policies)
        self._cache = cache
        self._index = _LabelIndex([(policy, _namespace_needs(policy.match)) for policy in self._policies])
        self._known: dict[str, tuple[Namespace, NamespacePolicies]] = {}

    def covering(self, namespace: Namespace) -> NamespacePolicies:
        known = self._known.get(namespace.name)
        if known is None or (known[0] is not namespace and known[0] != namespace):
            if len(self._known) >= _MOST_NAMESPACES:
                self._known.clear()
            candidates = []
            for policy in _in_order(self._index.find({**namespace.labels, _NAME: namespace.name})):
                exclusions = _exclusions(policy, namespace)
                if policy.match.namespace_failure(namespace) is None and all(
                    e.reads_object for e in exclusions
                ):
                    candidates.append((policy, exclusions))
            exceptions = tuple(
                (policy, each)
                for policy, _ in candidates
                for each in self._exceptions.get(policy.name, ())
                if each.kind in (None, policy.kind) and each.match.namespace_failure(namespace) is None
            )
            known = self._known[namespace.name] = (
                namespace,
                self._cache.get(NamespacePolicies, tuple(candidates), exceptions),
            )
        return known[1]

    def unmatched(self, target: Target, object_parts: list[Part]) -> dict[str, str]:
        """Say, for each policy that does not match, which condition failed."""
        namespace, subject, reasons = target.request.namespace, Subject(target, object_parts), {}
        for policy in self._policies:
            try:
                reason = policy.match.namespace_failure(namespace)
                reason = reason or _object_failure(policy, _exclusions(policy, namespace), subject)
            except ConditionError as error:
                reason = str(error)
            if reason:
                reasons[policy.name] = reason
        return reasons


def _reads_owner(policy: Policy, exemptions: tuple[Match, ...]) -> bool:
    """Whether an object's owner could decide what a policy's `enforce` does to it."""
    blocks = (policy.match, *exemptions)
    return _spares_kuberays(policy) or any(m.owners or m.conditions or m.skips_ray_pods for m in blocks)


def _spares_kuberays(policy: Policy) -> bool:
    """A Ray pod gets no scheduler from a Pod policy, and a parent's cluster is not queued by itself."""
    return bool(policy.enforce.scheduler if policy.kind == "Pod" else policy.enforce.kueue)


def _namespace_needs(match: Match) -> selectors.Selector:
    if match.namespaces and match.namespaces.expression is None:
        named = selectors.Requirement(_NAME, "In", frozenset(match.namespaces.patterns))
        return (named, *match.namespace_selector)
    return match.namespace_selector


def _exclusions(policy: Policy, namespace: Namespace) -> tuple[Match, ...]:
    return tuple(each for each in policy.exclude if each.namespace_failure(namespace) is None)


def _object_failure(policy: Policy, exclusions: tuple[Match, ...], subject: Subject) -> str | None:
    # An exemption that holds decides the matter, even if another condition cannot be evaluated.
    error = None
    for each in (policy.match, *exclusions):
        try:
            failure = each.object_failure(subject)
        except ConditionError as raised:
            error = error or raised
            continue
        if each is policy.match and failure:
            return failure
        if each is not policy.match and not failure:
            return messages.EXCLUDED.format(number=policy.exclude.index(each) + 1)
    if error:
        raise error
    return None
