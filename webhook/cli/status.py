"""`raypolicy status`: the Ray clusters as they run now, and the health of the install."""

import sys
from dataclasses import asdict
from datetime import UTC, datetime

import click
import msgspec

from webhook.cli import options, sessions, terminal
from webhook.cluster import client, discovery
from webhook.tools import cluster_summaries, install_checks, nodes
from webhook.tools.cluster_summaries import Summary

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "Missing": "red"}
_REPLICA_KEYS = ("replica", "version", "revision", "filesRevision", "problems", "notReady")
_HEADER = (
    "NAMESPACE",
    "NAME",
    "ACTIVE",
    "PENDING",
    "EXITED",
    "SCHEDULER",
    "QUEUE",
    "GANG",
    "PODGROUP",
    "POLICIES",
)


@click.command()
@options.namespace
@options.all_namespaces
@click.option(
    "--webhook-configuration",
    default=install_checks.CONFIGURATION,
    metavar="NAME",
    show_default=True,
    help="The name of the two webhook configurations to check.",
)
@options.output("table", "wide", "json")
@options.access
def status(
    namespace: str | None,
    all_namespaces: bool,
    webhook_configuration: str,
    output: str,
    access: options.Access,
) -> None:
    """Check that admission works, and show Ray clusters.

    It proves the path with a dry run, and shows which policies each replica serves. The exit status is 1
    if a check fails. A node is active only while its Ray container runs.

    \b
    Examples:
      raypolicy status -A
      raypolicy status --context prod -n ml -o json
    """

    async def survey(
        session: sessions.Session,
    ) -> tuple[install_checks.Health, list[Summary] | None, str | None]:
        connection, apis = session.connection, (await session.discover()).apis
        scope = None if all_namespaces else session.namespace
        health = await install_checks.run(
            connection,
            webhook_configuration,
            apis,
            datetime.now(UTC),
            namespace=session.namespace,
            home=access.system_namespace,
        )
        return health, await _summaries(connection, scope, apis), scope

    health, summaries, scope = sessions.run(survey, access, namespace)
    if output == "json":
        terminal.print_json(
            {
                "checks": list(map(asdict, health.checks)),
                "replicas": [
                    {key: msgspec.to_builtins(each)[key] for key in _REPLICA_KEYS} for each in health.replicas
                ],
                "clusters": list(map(asdict, summaries or ())),
            }
        )
    else:
        _print_health(health)
        if summaries:
            header = (*_HEADER, "RESERVED") if output == "wide" else _HEADER
            terminal.print_table(header, (_row(summary)[: len(header)] for summary in summaries), _COLOURS)
        elif summaries is not None:
            click.echo(
                f"No RayClusters in namespace {scope}; -A looks in all." if scope else "No RayClusters."
            )
    if failed := [check.name for check in health.checks if check.verdict == "failed"]:
        # The checks may have scrolled away above a long list of clusters.
        terminal.error(f"failed: {terminal.listed(failed)}")
    sys.exit(summaries is None or bool(failed))


async def _summaries(
    connection: client.Client, scope: str | None, apis: frozenset[str]
) -> list[Summary] | None:
    """Return None if the user may not list the clusters. The checks are still worth showing then."""
    summaries, progress = [], terminal.Progress("cluster")
    try:
        if discovery.CLUSTERS in apis:
            async for summary in cluster_summaries.read(connection, scope, apis):
                summaries.append(summary)
                progress.step()
    except client.ApiError as error:
        if error.status != 403:
            raise
        terminal.error(str(error))
        return None
    return summaries


def _print_health(health: install_checks.Health) -> None:
    terminal.print_table(
        ("CHECK", "RESULT", "DETAIL"), (asdict(each).values() for each in health.checks), _COLOURS
    )
    click.echo()
    if health.replicas:
        rows = ((each.replica, each.version, each.revision, each.files_revision) for each in health.replicas)
        terminal.print_table(("REPLICA", "VERSION", "REVISION", "FILES"), sorted(rows), _COLOURS)
        click.echo()
    refused = dict.fromkeys(problem for each in health.replicas for problem in each.problems)
    terminal.print_section("The policy files were refused:", list(refused))
    terminal.print_section(
        "Not ready:", list(dict.fromkeys(why for each in health.replicas for why in each.not_ready))
    )


def _row(summary: Summary) -> list[object]:
    gang = summary.reservation
    queues = summary.queue, summary.kueue_queue and f"kueue:{summary.kueue_queue}"
    return [
        summary.namespace,
        summary.name,
        *(summary.nodes[state] for state in nodes.STATES),
        summary.scheduler or "",
        ",".join(filter(None, queues)),
        gang.members if gang else "",
        (gang and gang.state) or "",
        ",".join(summary.policies),
        ",".join(f"{name}={amount}" for name, amount in gang.resources.items()) if gang else "",
    ]
