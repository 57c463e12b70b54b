"""`raypolicy audit`: the clusters that lag behind policy, and what a refresh would do to them."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from webhook.cli import options, terminal
from webhook.documents.paths import Json
from webhook.documents.reader import Document
from webhook.engine.deciding import Engine
from webhook.engine.facts import Environment
from webhook.policy.model import PolicySet
from webhook.tools import audits, inputs, offline
from webhook.tools.audits import Finding
from webhook.workloads.namespaces import DEFAULT_NAMESPACE, Namespace, Snapshot, is_fact

if TYPE_CHECKING:
    from webhook.cli.kubeconfig import Session

_COLOURS = {
    "violating": "red",
    "restart": "red",
    "unpatched": "yellow",
    "stale": "yellow",
    "current": "green",
}


@click.command()
@options.policies
@options.namespace
@options.cluster
@options.files
@options.operator_scheduler
@options.assume_apply
@click.option(
    "--fail-on",
    type=click.Choice((*audits.LAGGING, "never")),
    default=audits.LAGGING[-1],
    show_default=True,
    help="Exit with 1 for this state and those before it.",
)
@options.output("table", "wide", "json")
def audit(
    policies: tuple[Path, ...],
    files: tuple[str, ...],
    filename: tuple[str, ...],
    recursive: bool,
    namespaces: str | None,
    operator_scheduler: str | None,
    assume_apply: bool,
    fail_on: str,
    output: str,
    **where: Any,
) -> None:
    """List the clusters that lag behind policy.

    Reads the current context's RayClusters, or else FILE, the output of kubectl get -o yaml. It changes
    nothing. With -o wide it lists each field that a refresh would change.

    \b
    Examples:
      raypolicy audit --policies policies -A
      raypolicy audit --policies proposed -n ml -o wide
      kubectl get namespaces,rayclusters -A -o yaml | raypolicy audit --policies policies -
    """
    places = (*filename, *files)
    if places and (where["kubeconfig"] or where["context"]):
        raise click.UsageError("give files or a cluster, not both")
    if namespaces and not places:
        raise click.UsageError("--namespaces is for use with files")
    options.read_once(*places, namespaces)
    policy_set = options.load(policies, assume_apply=assume_apply)
    if places:
        documents = options.manifests(places, recursive=recursive)
        engine = options.offline_engine(policy_set, operator_scheduler)
        scope = None if where["all_namespaces"] else where["namespace"]
        findings = list(_in_files(documents, inputs.facts_in(namespaces), scope, engine))
    else:
        from webhook.cli import kubeconfig  # The cluster's client is slow to import.

        findings = kubeconfig.run(lambda session: _live(session, policy_set, operator_scheduler), **where)
    findings.sort(key=lambda finding: (finding.namespace, finding.name))
    _print(findings, output)
    options.warn_of_audit_mode(policy_set)
    failing = () if fail_on == "never" else audits.LAGGING[: audits.LAGGING.index(fail_on) + 1]
    sys.exit(any(finding.state in failing for finding in findings))


async def _live(session: "Session", policy_set: PolicySet, operator_scheduler: str | None) -> list[Finding]:
    from webhook.cluster import discovery
    from webhook.tools import fleet

    if discovery.CLUSTERS not in session.found.apis:
        raise click.ClickException(fleet.NO_RAY)
    engine = Engine(policy_set, Environment(session.found.apis, session.found.fields, operator_scheduler))
    findings, progress = [], terminal.Progress("cluster")
    async for cluster, namespace in fleet.clusters(session.connection, session.scope):
        findings.append(audits.examine(cluster, namespace, engine.decide, in_scope=namespace.opted_in))
        progress.step()
    if not findings and session.scope:
        terminal.warn(f"no RayClusters in namespace {session.scope}; -A looks in all")
    return findings


def _in_files(
    documents: Iterable[Document], given: list[Json], scope: str | None, engine: Engine
) -> Iterator[Finding]:
    stored, facts, opted_out, progress = [], [], set(), terminal.Progress("cluster")
    for document in documents:
        if is_fact(document.value):
            facts.append(fact := inputs.fact(document))
            # Only a namespace as the API server stored it is evidence of not having opted in.
            if (
                fact["kind"] == "Namespace"
                and fact["metadata"].get("uid")
                and not Namespace.of(fact).opted_in
            ):
                opted_out.add(fact["metadata"]["name"])
        elif document.value["kind"] == "RayCluster" and offline.is_ours(document.value):
            name = inputs.metadata(document).get("namespace") or scope or DEFAULT_NAMESPACE
            if scope in (None, name):
                stored.append((name, offline.as_received(document, name)))
    snapshot = Snapshot.of([*facts, *given])
    known = {name: snapshot.named(name) for name, _ in stored}
    if unknown := sorted(known.keys() - snapshot.listed.keys()):
        terminal.warn(
            f"no labels are known for {terminal.count(len(unknown), 'namespace')}, such as {unknown[0]}; "
            "include them, as in: kubectl get namespaces,rayclusters -A -o yaml"
        )
    for name, cluster in stored:
        yield audits.examine(cluster, known[name], engine.decide, in_scope=name not in opted_out)
        progress.step()


def _print(findings: list[Finding], output: str) -> None:
    counts = Counter(finding.state for finding in findings)
    if output == "json":
        summary = {state: counts[state] for state in audits.STATES}
        terminal.print_json({"clusters": [asdict(finding) for finding in findings], "summary": summary})
        return
    listed = [finding for finding in findings if finding.state != "current"]
    if listed:
        rows = (
            (f.namespace, f.name, f.state, len(f.changes), f.pods, terminal.listed(_causes(f)))
            for f in listed
        )
        terminal.print_table(("NAMESPACE", "NAME", "STATE", "CHANGES", "PODS", "BECAUSE OF"), rows, _COLOURS)
        click.echo()
    for finding in findings if output == "wide" else ():
        if lines := list(_details(finding)):
            click.echo(
                "\n  ".join(map(terminal.safe, [f"{finding.namespace}/{finding.name}", *lines])) + "\n"
            )
    if output == "table" and (warned := sum(bool(finding.warnings) for finding in listed)):
        click.echo(f"A refresh would warn on {terminal.count(warned, 'cluster')}; -o wide says why.")
    states = terminal.listed(f"{counts[state]:,} {state}" for state in audits.STATES if counts[state])
    click.echo(terminal.count(len(findings), "cluster") + (f": {states}" if states else ""))


def _causes(finding: Finding) -> list[str]:
    if finding.denial:
        return ["(a refresh would be denied)"]
    return sorted({change.policy or "(withdrawn)" for change in finding.changes})


def _details(finding: Finding) -> Iterator[str]:
    for change in finding.changes:
        cause = (
            f"{'enforced by' if change.enforced else 'from'} {change.policy}"
            if change.policy
            else "withdrawn"
        )
        yield f"{change.field}: {terminal.value(change.before)} -> {terminal.value(change.after)}, {cause}"
    if finding.denial:
        yield f"Denied: {finding.denial}"
    yield from (f"Warning: {warning}" for warning in finding.warnings)
