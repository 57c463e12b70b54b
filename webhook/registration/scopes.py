"""Where one policy could act, in the terms that the API server can evaluate.

A scope may be wider than its policy, which costs a needless call, but never narrower, which would be a gap.
So whatever the API server cannot know counts as a match: `conditions`, `rayVersion` and exceptions.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from webhook.documents import names
from webhook.documents.selectors import Requirement
from webhook.policy.matchers import Globs, Match
from webhook.policy.model import Policy
from webhook.registration import cel

NAME_LABEL = "kubernetes.io/metadata.name"

_NOT_A_RAY_POD = 'owner != "RayCluster"'
_OPPOSITE = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}


@dataclass(frozen=True, slots=True)
class Scope:
    namespaces: frozenset[Requirement]
    """A namespace selector. The API server evaluates it, so a new or relabelled namespace opens no gap."""
    test: str
    """CEL on the request. For a Pod policy it may read `owner`."""
    wider_test: str
    """One of a few short tests, which stands in when the registration would get too large."""
    team: str = ""


def named(namespaces: frozenset[str]) -> Requirement:
    return Requirement(NAME_LABEL, "In", namespaces)


def of(policy: Policy, also: str = cel.TRUE) -> Scope:
    """Return a policy's scope, narrowed by a further test."""
    match, is_pod = policy.match, policy.kind == "Pod"
    wider_test = _NOT_A_RAY_POD if is_pod and "RayCluster" not in match.owners else cel.TRUE
    tests = list(_pod_tests(match)) if is_pod else []
    if team := policy.id.namespace:
        # What a team says about namespaces could only narrow this, and would cost a hook of its own.
        requirements = [named(frozenset([team]))]
    else:
        requirements = list(match.namespace_selector)
        if match.namespaces and match.namespaces.expression is None:
            requirements.append(named(_valid_names(match.namespaces)))
        elif match.namespaces:
            tests.append(cel.fits_globs(map(_without_classes, match.namespaces.patterns)))
    for entry in policy.exclude:
        if not team and (requirement := _sole_requirement(entry)):
            requirements.append(
                Requirement(requirement.key, _OPPOSITE[requirement.operator], requirement.values)
            )
        else:
            tests.append(cel.negated(_certainly_excludes(entry, is_pod=is_pod)))
    if any(each.operator == "In" and not each.values for each in requirements):
        return Scope(frozenset(), cel.FALSE, cel.FALSE)
    return Scope(frozenset(requirements), cel.all_of([*tests, also]), wider_test, team)


def _pod_tests(match: Match) -> Iterator[str]:
    if match.owners:
        yield f"owner in {cel.literal(sorted(match.owners))}"
    if match.skips_ray_pods:
        yield _NOT_A_RAY_POD
    yield from map(cel.meets, match.selector)


def _valid_names(globs: Globs) -> frozenset[str]:
    """Leave out what cannot be a namespace's name, since the API server would refuse the whole selector."""
    return frozenset(filter(names.DNS_LABEL.fits, globs.patterns))


def _without_classes(pattern: str) -> str:
    start, bracket, _ = pattern.partition("[")
    return f"{start}*" if bracket else pattern


def _sole_requirement(entry: Match) -> Requirement | None:
    """Return an `exclude` entry as one expression of a namespace selector, if it is no more than that."""
    if entry.reads_object:
        return None
    if entry.namespaces is None:
        return entry.namespace_selector[0] if len(entry.namespace_selector) == 1 else None
    if entry.namespace_selector or entry.namespaces.expression is not None:
        return None
    valid = _valid_names(entry.namespaces)
    return named(valid) if valid else None


def _certainly_excludes(entry: Match, *, is_pod: bool) -> str:
    patterns = entry.namespaces.patterns if entry.namespaces else ()
    if entry.namespace_selector or entry.conditions or entry.ray_version is not None:
        return cel.FALSE
    if entry.reads_object and not is_pod:
        return cel.FALSE
    fits = cel.fits_globs(each for each in patterns if "[" not in each) if entry.namespaces else cel.TRUE
    return cel.all_of([fits, *_pod_tests(entry)])
