"""Warnings about policies that load, but that probably do not do what their author meant."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

from webhook.documents import paths, selectors
from webhook.documents.paths import Path
from webhook.policy import feature_gates, ray_fields, substitution, validation
from webhook.policy.matchers import Globs, Match, Select
from webhook.policy.model import Body, Bound, Mirror, Policy, PolicySet, Problem, Setting

_Candidate = tuple[Policy, Select | None, Setting]
"""A policy's value for a field, and the groups that it is for."""

_HELPERS_LABELS = ("ray.io/originated-from-crd", "ray.io/originated-from-cr-name")


def lint(policy_set: PolicySet) -> list[Problem]:
    policies = policy_set.policies
    problems = [Problem(file, 0, "", "this file holds no policy") for file in policy_set.empty_files]
    problems += (problem for policy in policies for problem in _alone(policy))
    problems += _conflicts(policies)
    problems += _idle_exceptions(policy_set)
    return sorted(set(problems))


def _alone(policy: Policy) -> Iterator[Problem]:
    if not (policy.defaults or policy.enforce or policy.require or policy.warn):
        yield Problem(
            policy.file, policy.line, "spec", "the policy has no defaults, enforce, require or warn"
        )
    ray_labels = [n.key for n in policy.match.selector if n.key.startswith("ray.io/") and not n.admits(None)]
    if policy.match.skips_ray_pods and set(ray_labels).difference(_HELPERS_LABELS):
        message = (
            f"it selects {ray_labels[0]}, but a Pod policy skips a RayCluster's pods; "
            "use a RayCluster policy's groups, or add owners: [RayCluster]"
        )
        yield Problem(policy.file, policy.line, "spec.match.selector", message)
    gated: dict[str, Problem] = {}
    for _, setting in (*_settings(policy.defaults), *_settings(policy.enforce)):
        if not isinstance(setting.value, Mirror):
            for path, warning in feature_gates.warnings(setting.path, substitution.source_of(setting.value)):
                gated.setdefault(warning, _at(setting, path, warning))
        if unknown := ray_fields.warning(setting.path):
            yield _at(setting, setting.path, unknown)
    yield from gated.values()


def _idle_exceptions(policy_set: PolicySet) -> Iterator[Problem]:
    """Find the names in exceptions that exempt from nothing. They may yet name a policy in the cluster."""
    kinds = {policy.name: policy.kind for policy in policy_set.policies}
    for exception in policy_set.exceptions:
        for name in exception.policies:
            if name not in kinds:
                message = f"no policy here is named {name}{validation.suggestion(name, kinds)}"
                yield Problem(exception.file, exception.line, "spec.policies", message)
            elif exception.kind not in (None, kinds[name]):
                message = f"{name} sees only {kinds[name]}s, so this exempts nothing from it; leave kind out"
                yield Problem(exception.file, exception.line, "spec.match.kind", message)


def _at(setting: Setting, path: Path, message: str) -> Problem:
    file, _, line = setting.source.rpartition(":")
    if not line.isdigit():  # A resource has no lines.
        file, line = setting.source, "0"
    return Problem(file, int(line), paths.show(path), message)


def _conflicts(policies: Iterable[Policy]) -> Iterator[Problem]:
    by_field: dict[object, list[_Candidate]] = {}
    for policy in policies:
        for select, setting in (*_settings(policy.defaults), *_settings(policy.enforce)):
            aspect = (setting.enforced, setting.aspect)
            field = (policy.kind, policy.id.namespace, policy.priority, select is None, setting.path, aspect)
            by_field.setdefault(field, []).append((policy, select, setting))
    needs = {
        candidate[0]: _needs(candidate[0].match)
        for candidates in by_field.values()
        for candidate in candidates
    }
    for candidates in by_field.values():
        if len({_stated(setting) for _, _, setting in candidates}) == 1:
            continue
        reported = set()
        for pair in _pairs(candidates, needs):
            loser, winner = sorted(pair, key=lambda candidate: candidate[2].rank)
            if loser[2] not in reported and _collide(loser, winner):
                reported.add(loser[2])
                message = (
                    f"{winner[0].name} ({winner[2].source}) has the same priority and another value, "
                    "and wins by its name where both match; give one a higher priority"
                )
                yield _at(loser[2], loser[2].path, message)


def _settings(body: Body) -> Iterator[tuple[Select | None, Setting]]:
    yield from ((None, each) for each in (*body.settings, *body.scheduler.values(), *body.kueue.values()))
    yield from ((entry.select, each) for entry in body.groups for each in entry.settings)


def _stated(setting: Setting) -> str:
    value = setting.value
    return repr(substitution.source_of(value.limit if isinstance(value, Bound) else value))


def _needs(match: Match) -> dict[object, frozenset[str]]:
    """Return the exact values that a match demands, of labels and of the namespace's name."""
    needs: dict[object, frozenset[str]] = {
        (where, need.key): need.values
        for where, selector in enumerate((match.namespace_selector, match.selector))
        for need in selector
        if need.operator == "In"
    }
    if match.namespaces and match.namespaces.expression is None:
        needs["name"] = frozenset(match.namespaces.patterns)
    return needs


def _pairs(
    candidates: list[_Candidate], needs: dict[Policy, dict[object, frozenset[str]]]
) -> Iterator[tuple[_Candidate, _Candidate]]:
    """Yield the pairs that might meet, without comparing each team's policy with every other team's."""
    variety = Counter(
        key for key, _ in {need for candidate in candidates for need in needs[candidate[0]].items()}
    )
    key = max(variety, key=variety.__getitem__, default=None)
    by_value: dict[str, list[_Candidate]] = {}
    for candidate in candidates:
        for value in needs[candidate[0]].get(key, ()):
            by_value.setdefault(value, []).append(candidate)
    general = [candidate for candidate in candidates if key not in needs[candidate[0]]]
    for group in (general, *by_value.values()):
        yield from itertools.combinations(group, 2)
    yield from itertools.product(
        general, (candidate for candidate in candidates if key in needs[candidate[0]])
    )


def _collide(one: _Candidate, other: _Candidate) -> bool:
    (policy, select, setting), (rival, rival_select, rival_setting) = one, other
    if policy is rival or _stated(setting) == _stated(rival_setting):
        return False
    if select and rival_select:
        exclusive = ((select.role, rival_select.role), (select.autoscaling, rival_select.autoscaling))
        if any(None not in pair and pair[0] != pair[1] for pair in exclusive):
            return False
        if not _globs_meet(select.names, rival_select.names):
            return False
    return _matches_meet(policy.match, rival.match) and not (
        _exempts(policy, rival) or _exempts(rival, policy)
    )


def _matches_meet(one: Match, other: Match) -> bool:
    owners_meet = not (one.owners and other.owners) or not set(one.owners).isdisjoint(other.owners)
    return (
        owners_meet
        and _globs_meet(one.namespaces, other.namespaces)
        and _satisfiable((*one.namespace_selector, *other.namespace_selector))
        and _satisfiable((*one.selector, *other.selector))
    )


def _exempts(policy: Policy, rival: Policy) -> bool:
    """Whether one of a policy's exclusions covers all that its rival matches."""
    match = rival.match
    return any(
        not (entry.conditions or entry.ray_version)
        and (not entry.namespaces or _globs_within(match.namespaces, entry.namespaces))
        and (not entry.owners or (match.owners and set(match.owners) <= set(entry.owners)))
        and set(entry.selector) <= set(match.selector)
        and set(entry.namespace_selector) <= set(match.namespace_selector)
        for entry in policy.exclude
    )


def _globs_within(inner: Globs | None, outer: Globs) -> bool:
    return inner is not None and all(pattern in outer for pattern in inner.patterns)


def _globs_meet(one: Globs | None, other: Globs | None) -> bool:
    if one is None or other is None:
        return True
    for a, b in itertools.product(one.patterns, other.patterns):
        (a_start, a_star, _), (b_start, b_star, _) = a.partition("*"), b.partition("*")
        if a in other or b in one:
            return True
        if a_star and b_star and (a_start.startswith(b_start) or b_start.startswith(a_start)):
            a_end, b_end = a.rpartition("*")[2], b.rpartition("*")[2]
            if a_end.endswith(b_end) or b_end.endswith(a_end):
                return True
    return False


def _satisfiable(needs: selectors.Selector) -> bool:
    for key in {need.key for need in needs}:
        on_key = [need for need in needs if need.key == key]
        candidates = (None, "some other value", *(value for need in on_key for value in need.values))
        if not any(all(need.admits(value) for need in on_key) for value in candidates):
            return False
    return True
