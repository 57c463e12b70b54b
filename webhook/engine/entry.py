"""The engine's entry: one request in, one outcome out. It decides what `pipeline` runs on."""

from copy import replace
from typing import Final

from webhook.documents import patches, paths
from webhook.documents.paths import EMPTY, Json
from webhook.engine import breaches, creator, limits, match, messages, owners, parents, pipeline, pods
from webhook.engine.cache import BUDGET, Cache
from webhook.engine.match import NamespacePolicies, PolicyIndex
from webhook.engine.model import Target
from webhook.engine.request import Environment, Request
from webhook.engine.require import judge, workload
from webhook.engine.result import patch, report
from webhook.engine.result.outcome import Outcome
from webhook.engine.result.report import Pass
from webhook.policy import kuberay, validation
from webhook.policy.model import Policy, PolicySet
from webhook.workloads import api_versions, clusters, ownership, pod_fills
from webhook.workloads.kinds import FAMILIES, KINDS
from webhook.workloads.kinds.adapter import Kind
from webhook.workloads.namespaces import Namespace

_UNTOUCHED: Final = Outcome()
# A cache keeps alive the replaced policies that its entries refer to, and does not weigh them.
_MOST_RETIRED = 50
_MISTYPED = (TypeError, AttributeError, LookupError, ValueError)


class Engine:
    """One set of policies in one environment. Make a new engine when either changes."""

    def __init__(
        self,
        policy_set: PolicySet,
        environment: Environment,
        previous: Engine | None = None,
        *,
        cache_bytes: int = BUDGET,
    ) -> None:
        """Given the engine that it replaces, it keeps what that one compiled for unchanged policies."""
        self.policy_set = policy_set
        self.environment = environment
        policies = policy_set.policies
        self._cache: Cache = Cache(cache_bytes)
        self._retired: int = 0
        if previous is not None:
            retired = previous._retired + len(set(previous.policy_set.policies).difference(policies))
            if retired <= _MOST_RETIRED:
                self._cache, self._retired = previous._cache, retired
        self._mutating = self._indexed([p for p in policies if p.defaults or p.enforce or not _validates(p)])
        self._validating = self._indexed(list(filter(_validates, policies)))
        self._reads_user = any(policy.reads_user for policy in policies)

    def _indexed(self, policies: list[Policy]) -> dict[Kind, PolicyIndex]:
        exceptions = self.policy_set.exceptions
        return {
            kind: PolicyIndex((each for each in policies if each.kind == name), exceptions, self._cache)
            for name, kind in KINDS.items()
        }

    def decide(self, request: Request) -> Outcome:
        """Return what mutating admission does to an object."""
        return self._admit(request, previewing=False)[0]

    def validate(self, request: Request) -> Outcome:
        """Judge an object that every webhook has mutated, by `require` and `warn`."""
        if (kind := _kind_of(request.object)) is None or not (covering := self._requirements(kind, request)):
            return _UNTOUCHED
        try:
            if request.old is not None and self._is_exempt_update(kind, request, request.old):
                return _UNTOUCHED
            for each in owners.readings(request):
                outcome = judge.judge(self._target(kind, each), covering, self._run)
                if outcome.denial:
                    break
            return outcome
        except limits.TooLarge as error:
            reason: str | None = str(error)
        except _MISTYPED:
            if (reason := _mistyped(kind, request)) is None:
                raise
        if any(each.requires for each in covering.values()):
            return Outcome(denial=messages.CANNOT_ENFORCE.format(reason=reason))
        return report.outcome([], [], [messages.advice(messages.NOT_APPLIED, reason=reason)])

    def rights_needed(self, document: Json, namespace: Namespace) -> tuple[ownership.Right, ...]:
        """Return the rights that make `Request.by_operator` true, or none if it would change nothing."""
        try:
            rights = ownership.rights_needed(document)
        except _MISTYPED:
            return ()  # The request itself reports a field of the wrong type.
        if not rights or (kind := _kind_of(document)) is None:
            return ()
        judged = any(self._validating[each].covering(namespace).any for each in FAMILIES[kind])
        enforced = self._mutating[kind].covering(namespace).enforces_by_owner
        return rights if judged or enforced or self._reads_user else ()

    def preview(self, request: Request) -> Outcome:
        """Decide and then validate, but always show in a parent what its cluster will get."""
        return self._validated(request, self._admit(request, previewing=True)[0])

    def trace(self, request: Request) -> Outcome:
        """Decide, and list what was done to each field."""
        outcome, passes = self._admit(request, previewing=False)
        return replace(outcome, decisions=report.decisions(passes, outcome.findings))

    def explain(self, request: Request) -> Outcome:
        """Preview, list what was done to each field, and say why each other policy does not match."""
        outcome, passes = self._admit(request, previewing=True)
        unmatched: dict[str, str] = {}
        for result in (each.evaluation for each in passes):
            unmatched |= self._mutating[result.target.kind].unmatched(result.target, result.parts)
        if kind := _kind_of(request.object):
            # These are matched once the object is final, so those that then match are taken out below.
            for each in FAMILIES[kind] if passes else ():
                judged = workload.Family(self._target(kind, request), self._run).workload(each)
                unmatched = self._validating[each].unmatched(judged.target, judged.subject.parts) | unmatched
            kinds = {each.name for each in FAMILIES[kind]}
            others = (policy for policy in self.policy_set.policies if policy.kind not in kinds)
            unmatched |= {policy.name: messages.OTHER_KIND.format(kind=policy.kind) for policy in others}
        decisions = report.decisions(passes, outcome.findings)
        outcome = self._validated(request, replace(outcome, decisions=decisions))
        matched = dict(outcome.results)
        unmatched = {name: why for name, why in unmatched.items() if name not in matched}
        applying = set(outcome.policies)
        about = {each.name: each.about for each in self.policy_set.policies if each.name in applying}
        return replace(outcome, unmatched=unmatched, about=about)

    def _validated(self, request: Request, previewed: Outcome) -> Outcome:
        kind = _kind_of(request.object)
        if previewed.denial or kind is None or not self._requirements(kind, request):
            return previewed
        decided = self.decide(request) if kind.cluster_spec else previewed
        final = patches.apply(request.object, decided.patch)
        return report.followed_by(previewed, self.validate(replace(request, object=final)))

    def _requirements(self, kind: Kind, request: Request) -> dict[Kind, NamespacePolicies]:
        found = {}
        for each in FAMILIES[kind]:
            if (covering := self._validating[each].covering(request.namespace)).any:
                found[each] = covering
        return found

    def _admit(self, request: Request, *, previewing: bool) -> tuple[Outcome, list[Pass]]:
        document, old = request.object, request.old
        version = document.get("apiVersion")
        if (kind := _kind_of(document)) is None:
            return _UNTOUCHED, []
        try:
            if old is None or not (request.through_older_version or version == api_versions.OLDER):
                return self._admit_as(kind, request, previewing)
            whole = api_versions.with_newer_fields(document, old)
            converted = {**whole, "apiVersion": api_versions.CURRENT}
            current = replace(request, object=converted, through_older_version=True)
            outcome, passes = self._admit_as(kind, current, previewing)
            return replace(
                outcome, operations=[*patches.between(document, whole), *outcome.operations]
            ), passes
        except limits.TooLarge as error:
            return Outcome(denial=str(error)), []
        except _MISTYPED:
            # Admission comes before the API server's validation, so any field can have any type. Checking
            # every object first would double the cost. With no such field, the error is a fault of ours.
            if (reason := _mistyped(kind, request)) is None:
                raise
            return self._unevaluated(kind, request, reason), []

    def _admit_as(self, kind: Kind, request: Request, previewing: bool) -> tuple[Outcome, list[Pass]]:
        old = None if request.refresh else request.old
        if old is not None and self._is_exempt_update(kind, request, old):
            return _UNTOUCHED, []
        if old is not None and kind.is_pod:
            return self._pod_update(kind, request), []
        if self._reads_user and (stamped := self._with_creator(kind, request)) is not request.object:
            outcome, passes = self._admit_as(kind, replace(request, object=stamped), previewing)
            operations = [*patches.between(request.object, stamped), *outcome.operations]
            return replace(outcome, operations=operations), passes
        target, covering = self._target(kind, request), self._mutating[kind].covering(request.namespace)
        if covering.enforces_by_owner and owners.is_unverified(request):
            ownerless = owners.without_owner(request)
            if match.enforce_differs(target, covering, ownerless.object):
                return owners.mutate(
                    target, ownerless, lambda each: self._mutate(each, previewing), self._run
                )
        return self._mutate(target, previewing)

    def _pod_update(self, kind: Kind, request: Request) -> Outcome:
        """A pod is patched only when it is created. Later, what breaks an `enforce` is denied."""
        for each in (
            owners.readings(request) if self._mutating[kind].covering(request.namespace).enforces else ()
        ):
            if found := breaches.added(self._target(kind, each), self._run, each.object, each.old or {}):
                return report.outcome([], [], found)
        return _UNTOUCHED

    def _mutate(self, target: Target, previewing: bool) -> tuple[Outcome, list[Pass]]:
        kind = target.kind
        if kind.cluster_spec:
            return parents.admit(target, self._run, previewing=previewing)
        sent = target.object
        target = pods.as_written(target) if kind.is_pod else target
        done = self._run(target)
        operations, values = patch.for_values(done.evaluation)
        edits, advice = pods.edits(target, values[0]) if kind.is_pod else (done.edits, [])
        if target.object is not sent:
            values = [pod_fills.refilled(values[0], target.object, sent)]
            operations = patches.between(sent, values[0])
        operations += patch.for_record(values[0], kind.record_key, done.record, edits)
        return report.outcome(operations, [done], advice), [done]

    def _with_creator(self, kind: Kind, request: Request) -> Json:
        indexes = (each[made] for each in (self._mutating, self._validating) for made in FAMILIES[kind])
        wanted = any(index.covering(request.namespace).reads_user for index in indexes)
        return creator.stamped(request) if wanted and not kind.is_pod else request.object

    def _target(self, kind: Kind, request: Request) -> Target:
        return Target(
            kind, request.object, request.old, kind.record_key, request, self.environment, self._cache
        )

    def _run(self, target: Target) -> Pass:
        return pipeline.run(target, self._mutating[target.kind].covering(target.request.namespace))

    def _is_exempt_update(self, kind: Kind, request: Request, old: Json) -> bool:
        """Whether an update is one that the registration keeps away from us."""
        return (
            request.user == self.environment.kueue_user
            or bool((request.object.get("metadata") or EMPTY).get("deletionTimestamp"))
            or (not kind.is_pod and clusters.only_scaled(request.object, old))
        )

    def _unevaluated(self, kind: Kind, request: Request, reason: str) -> Outcome:
        """Deny an object that cannot be evaluated only if an `enforce` could have applied to it."""
        kinds = FAMILIES[kind]
        if any(self._mutating[each].covering(request.namespace).enforces for each in kinds):
            return Outcome(denial=messages.CANNOT_ENFORCE.format(reason=reason))
        return report.outcome([], [], [messages.advice(messages.NOT_APPLIED, reason=reason)])


def _kind_of(document: Json) -> Kind | None:
    name, version = document.get("kind"), document.get("apiVersion")
    kind = KINDS.get(name) if isinstance(name, str) else None
    return kind if kind and (version is None or version in kind.api_versions) else None


def _validates(policy: Policy) -> bool:
    return bool(policy.require or policy.warn)


def _mistyped(kind: Kind, request: Request) -> str | None:
    for document in filter(None, (request.object, request.old)):
        for place, flaw in validation.mistyped(document, kuberay.OBJECTS[kind.name]):
            return f"{paths.show(place)[:150]} {flaw}"
    return None
