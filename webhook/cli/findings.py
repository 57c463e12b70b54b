"""Prints what an audit has found."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict

import click

from webhook.audit.changes import Change
from webhook.audit.exceptions import ExceptionUse
from webhook.audit.findings import CATEGORIES, STATES, Finding
from webhook.cli import terminal

_COLOURS = {
    "violating": "red",
    "restart": "red",
    "must-restart": "red",
    "unpatched": "yellow",
    "stale": "yellow",
    "lagging": "yellow",
    "current": "green",
    "expired": "red",
    "expiring": "yellow",
}
_NOTED = {"audit": " (Audit)", "warning": " (warn)", "excepted": " (excepted)"}
_LABELS = {"violating": "Violation: ", "audit": "Audit: ", "warning": "Warning: ", "excepted": "Excepted: "}
# With more rows than this, a table by policy follows.
_FEW = 10
_NAMED = 3


def as_json(findings: Sequence[Finding], exceptions: Sequence[ExceptionUse]) -> dict[str, object]:
    counts = Counter(each.state for each in findings)
    return {
        "clusters": [asdict(each) for each in findings if each.kind == "RayCluster"],
        "others": [asdict(each) for each in findings if each.kind != "RayCluster"],
        "exceptions": list(map(asdict, exceptions)),
        "summary": {state: counts[state] for state in STATES},
    }


def print_tables(findings: Sequence[Finding], *, wide: bool) -> None:
    listed = [each for each in findings if each.state != "current" or _has_remarks(each)]
    if listed:
        header = ("NAMESPACE", "NAME", "STATE", "CHANGES", "PODS", "BECAUSE OF")
        terminal.print_table(header, map(_row, listed), _COLOURS)
        click.echo()
    for each in findings if wide else ():
        terminal.print_section(f"{each.namespace}/{_name(each)}", list(_details(each)))
    if len(listed) > _FEW:
        _print_by_policy([each for each in findings if each.state != "opted-out"])
    if not wide and (warned := sum(bool(each.warnings) for each in listed if each.changes)):
        click.echo(f"A refresh would warn on {terminal.count(warned, 'cluster')}; -o wide says why.")


def print_exceptions(exceptions: Sequence[ExceptionUse]) -> None:
    if exceptions:
        rows = (
            (
                each.name,
                each.state,
                each.expires_at or "",
                each.objects,
                terminal.listed(each.policies),
                each.reason,
            )
            for each in exceptions
        )
        terminal.print_table(
            ("EXCEPTION", "STATE", "EXPIRES", "OBJECTS", "POLICIES", "REASON"), rows, _COLOURS
        )
        click.echo()


def print_totals(findings: Sequence[Finding]) -> None:
    by_kind: dict[str, Counter[str]] = {"RayCluster": Counter()}
    for each in findings:
        by_kind.setdefault(each.kind, Counter())[each.state] += 1
    for kind, counts in by_kind.items():
        states = terminal.listed(f"{counts[state]:,} {state}" for state in STATES if counts[state])
        noun = {"RayCluster": "cluster", "Pod": "plain pod"}.get(kind, kind)
        click.echo(terminal.count(counts.total(), noun) + (f": {states}" if states else ""))


def print_audit_mode(findings: Sequence[Finding], policies: Sequence[str]) -> None:
    """Say how far the policies in Audit mode reach, since they leave every state as it is."""
    if policies:
        reached = sum(any(each.category == "audit" for each in finding.verdicts) for finding in findings)
        terminal.warn(
            f"not counted, being in Audit mode: {terminal.listed(policies)}, which would change or deny "
            f"{terminal.count(reached, 'object')}; add --assume-apply"
        )


def causes(changes: Iterable[Change]) -> str:
    return terminal.listed(sorted({each.policy or each.previous_policy or "(unknown)" for each in changes}))


def change_line(change: Change) -> str:
    if change.policy:
        cause = f"{'enforced by' if change.enforced else 'from'} {change.policy}"
    else:
        cause = f"no longer set by {change.previous_policy}" if change.previous_policy else "withdrawn"
    return f"{change.field}: {terminal.value(change.before)} -> {terminal.value(change.after)}, {cause}"


def _has_remarks(finding: Finding) -> bool:
    """Using an exception is no reason to list an object, since the table of exceptions counts those."""
    return any(each.category != "excepted" for each in finding.verdicts)


def _name(finding: Finding) -> str:
    return finding.name if finding.kind == "RayCluster" else f"{finding.kind.lower()}/{finding.name}"


def _row(finding: Finding) -> tuple[object, ...]:
    behind = len({pod for lag in finding.lags for pod in lag.pods})
    pods = f"{behind} behind" if behind and not finding.changes else finding.pods
    policies = sorted({each.policy + _NOTED.get(each.category, "") for each in finding.results()})
    return (
        finding.namespace,
        _name(finding),
        finding.state,
        len(finding.changes),
        pods if finding.kind == "RayCluster" else "",
        terminal.listed(policies),
    )


def _details(finding: Finding) -> Iterator[str]:
    yield from map(change_line, finding.changes)
    alike: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for lag in finding.lags:
        alike.setdefault((lag.policy, lag.pods), []).append(lag.field)
    for (policy, pods), fields in alike.items():
        yield f"Behind on {policy}: {_some(pods)}, in {_some(fields)}"
    for each in finding.verdicts:
        yield f"{_LABELS[each.category]}policy {each.policy}: {each.message}"
    if finding.denial and not any(each.category == "violating" for each in finding.verdicts):
        yield f"Denied: {finding.denial}"
    yield from (f"Warning: {warning}" for warning in finding.warnings)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return terminal.listed(names[:_NAMED]) + (f" and {more} more" if more > 0 else "")


def _print_by_policy(findings: Sequence[Finding]) -> None:
    """Print how many objects each policy has in each category."""
    counts = Counter(pair for each in findings for pair in {(r.policy, r.category) for r in each.results()})
    rows = (
        (policy, *(counts[policy, category] or "" for category in CATEGORIES))
        for policy in sorted({policy for policy, _ in counts})
    )
    if counts:
        terminal.print_table(("POLICY", *map(str.upper, CATEGORIES)), rows, {})
        click.echo()
