"""`raypolicy audit`: the workloads that lag behind policy, and what a refresh would do to them."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from webhook.audit.findings import BEHIND
from webhook.cli import findings, options, policy_files, terminal
from webhook.documents.paths import Json
from webhook.documents.reader import Document
from webhook.policy.crd_fields import Crds
from webhook.tools import inputs, offline
from webhook.tools.audits import Audit
from webhook.workloads.namespaces import DEFAULT_NAMESPACE, Namespace, Snapshot, is_fact

if TYPE_CHECKING:
    from webhook.cli.sessions import Session


@click.command()
@options.policies
@options.namespace
@options.all_namespaces
@options.files
@options.operator_scheduler
@options.assume_apply
@options.now
@click.option(
    "--fail-on",
    type=click.Choice((*BEHIND, "never")),
    default=BEHIND[-1],
    show_default=True,
    help="Exit with 1 for this state and those before it.",
)
@options.output("table", "wide", "json")
@options.access
def audit(
    policies: tuple[Path, ...],
    live: bool,
    crds: Crds,
    namespace: str | None,
    all_namespaces: bool,
    files: tuple[str, ...],
    filename: tuple[str, ...],
    recursive: bool,
    namespaces: str | None,
    operator_scheduler: str | None,
    assume_apply: bool,
    now: float,
    fail_on: str,
    output: str,
    access: options.Access,
) -> None:
    """List the workloads that lag behind policy.

    Reads the current context's Ray objects and pods, or else FILE, the output of kubectl get -o yaml.
    It changes nothing. With -o wide it lists each field, pod and violation.

    \b
    Examples:
      raypolicy audit --live -A
      raypolicy audit --policies proposed -n ml -o wide
      kubectl get namespaces,rayclusters,pods -A -o yaml | raypolicy audit --policies policies -
    """
    places = (*filename, *files)
    if places and (live or access.given):
        raise click.UsageError("give files or a cluster, not both")
    if namespaces and not places:
        raise click.UsageError("--namespaces is for use with files")
    options.read_once(*places, namespaces)
    given = policy_files.given_policies(policies, crds, live=live, namespace=namespace)
    if places and given:
        documents = options.manifests(places, recursive=recursive)
        engine = given.offline_engine(operator_scheduler, assume_apply=assume_apply)
        result = Audit(engine, now)
        _add_files(result, documents, inputs.facts_in(namespaces), None if all_namespaces else namespace)
    else:
        from webhook.cli import sessions

        async def work(session: sessions.Session) -> Audit:
            scope = None if all_namespaces else session.namespace
            made = Audit(
                await session.engine(given, operator_scheduler, scope, assume_apply=assume_apply), now
            )
            await _add_live_objects(made, session, scope)
            return made

        result = sessions.run(work, access, namespace)
    found = result.findings()
    exceptions = result.exceptions(everywhere=all_namespaces or bool(places and not namespace))
    if output == "json":
        terminal.print_json(findings.as_json(found, exceptions))
    else:
        findings.print_tables(found, wide=output == "wide")
        findings.print_exceptions(exceptions)
        findings.print_totals(found)
    findings.print_audit_mode(
        found, sorted(each.name for each in result.engine.policy_set.policies if each.audit)
    )
    failing = () if fail_on == "never" else BEHIND[: BEHIND.index(fail_on) + 1]
    sys.exit(any(each.state in failing for each in found))


async def _add_live_objects(audit: Audit, session: Session, scope: str | None) -> None:
    from webhook.tools import fleet

    progress = terminal.Progress("object")
    plain_pods = any(policy.kind == "Pod" for policy in audit.engine.policy_set.policies)
    async for stored, namespace in fleet.workloads(
        session.connection, scope, terminal.warn, plain_pods=plain_pods
    ):
        audit.add(stored, namespace, opted_in=namespace.opted_in)
        progress.step()
    if scope and not audit.findings():
        terminal.warn(f"no RayClusters in namespace {scope}; -A looks in all")


def _add_files(audit: Audit, documents: Iterable[Document], given: list[Json], scope: str | None) -> None:
    stored, facts, opted_out, progress = [], [], set(), terminal.Progress("object")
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
        elif offline.is_ours(document.value):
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
    for name, manifest in sorted(stored, key=lambda each: each[1]["kind"] != "Pod"):
        audit.add(manifest, known[name], opted_in=name not in opted_out)
        progress.step()
