"""`raypolicy status`: the Ray clusters as they run now, and the health of the install."""

import sys
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import click

from webhook.cli import kubeconfig, options, terminal
from webhook.cluster import discovery
from webhook.tools import fleet, install_checks, nodes
from webhook.tools.fleet import Summary

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "Missing": "red"}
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
@options.cluster
@click.option(
    "--webhook-configuration",
    default="00-raypolicy",
    metavar="NAME",
    show_default=True,
    help="The MutatingWebhookConfiguration to check.",
)
@options.output("table", "wide", "json")
def status(webhook_configuration: str, output: str, **where: Any) -> None:
    """Show Ray clusters and check the install.

    A node is active only while its Ray container runs. With -o wide, each gang's resources are shown.
    The exit status is 1 if a check of the install fails.

    \b
    Examples:
      raypolicy status -A
      raypolicy status --context prod -n ml -o json
    """

    async def survey(
        session: kubeconfig.Session,
    ) -> tuple[list[install_checks.Check], list[Summary], str | None]:
        connection, apis = session.connection, session.found.apis
        checks = await install_checks.run(connection, webhook_configuration, apis, datetime.now(UTC))
        summaries, progress = [], terminal.Progress("cluster")
        if discovery.CLUSTERS in apis:
            async for summary in fleet.summaries(connection, session.scope, apis):
                summaries.append(summary)
                progress.step()
        return checks, summaries, session.scope

    checks, summaries, scope = kubeconfig.run(survey, **where)
    if output == "json":
        terminal.print_json({"checks": list(map(asdict, checks)), "clusters": list(map(asdict, summaries))})
    else:
        terminal.print_table(
            ("CHECK", "RESULT", "DETAIL"), (asdict(check).values() for check in checks), _COLOURS
        )
        click.echo()
        if summaries:
            header = (*_HEADER, "RESERVED") if output == "wide" else _HEADER
            terminal.print_table(header, (_row(summary)[: len(header)] for summary in summaries), _COLOURS)
        else:
            click.echo(
                f"No RayClusters in namespace {scope}; -A looks in all." if scope else "No RayClusters."
            )
    sys.exit(any(check.verdict == "failed" for check in checks))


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
