"""`raypolicy refresh`: brings running clusters up to today's policy."""

import asyncio
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import click

from webhook.cli import findings, options, sessions, terminal
from webhook.cluster import client, discovery
from webhook.documents.paths import Json
from webhook.tools import refreshes, targets
from webhook.tools.refreshes import Plan
from webhook.workloads import pods

_PLANNED_AT_ONCE = 8
_COLOURS = {"restart": "red", "must-restart": "red", "denied": "red", "left-out": "yellow"}


@click.command()
@options.namespace
@options.all_namespaces
@click.option("--selector", "-l", default="", metavar="SELECTOR", help="Only clusters with these labels.")
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before carrying out the plan.")
@click.option("--allow-restart", is_flag=True, help="Also refresh clusters whose pods would be replaced.")
@click.option(
    "--batch-size",
    type=click.IntRange(1, 100),
    default=10,
    show_default=True,
    metavar="N",
    help="How many clusters to refresh at once.",
)
@click.option(
    "--pause",
    type=click.FloatRange(0),
    default=0,
    metavar="SECONDS",
    help="How long to wait between batches.",
)
@options.output("table", "wide", "json")
@options.access
@click.argument("names", nargs=-1, metavar="[NAME]...")
def refresh(
    names: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    selector: str,
    dry_run: bool,
    yes: bool,
    allow_restart: bool,
    batch_size: int,
    pause: float,
    output: str,
    access: options.Access,
) -> None:
    """Bring running clusters up to today's policy.

    Shows the plan, which comes from dry runs against the live webhook, and asks before it goes on.
    Clusters whose pods would restart are left out. It stops at the first failure, and can be run again.

    \b
    Examples:
      raypolicy refresh -n ml --dry-run -o wide
      raypolicy refresh -A -l team=vision --yes
      raypolicy refresh -n ml train --allow-restart
    """
    if names and (all_namespaces or selector):
        raise click.UsageError("give names, or -A and -l, not both")
    if not (dry_run or yes or sys.stdin.isatty()):
        raise click.UsageError("there is no terminal to ask on; give --yes or --dry-run")

    async def make_plans(session: sessions.Session) -> list[Plan]:
        return await _plan(session, None if all_namespaces else session.namespace, selector, names)

    plans = sessions.run(make_plans, access, namespace)
    chosen = [each for each in plans if _action(each, allow_restart) == "refresh"]
    _print_plan(plans, allow_restart, output)
    if plans and all(each.state == "not-covered" for each in plans):
        raise click.ClickException("raypolicy was called for none of these clusters; see raypolicy status")
    if chosen and not dry_run:
        if not yes:
            click.confirm(f"Refresh {terminal.count(len(chosen), 'cluster')}?", abort=True, err=True)
        sessions.run(
            lambda session: _carry_out(session.connection, chosen, batch_size, pause), access, namespace
        )
    sys.exit(any(each.state == "denied" for each in plans))


async def _plan(
    session: sessions.Session, scope: str | None, selector: str, names: Sequence[str]
) -> list[Plan]:
    connection, progress = session.connection, terminal.Progress("cluster")
    plans: list[Plan] = []

    async def add(clusters: list[Json]) -> None:
        # Waiting for all of them leaves no request under way when an error closes the connection.
        requests = (refreshes.plan(connection, each) for each in clusters)
        for result in await asyncio.gather(*requests, return_exceptions=True):
            if isinstance(result, refreshes.RefreshError):
                raise click.ClickException(str(result))
            if isinstance(result, BaseException):
                raise result
            plans.append(result)
            progress.step()

    for name in dict.fromkeys(map(_cluster_name, names)):
        await add([await connection.get(client.path(discovery.CLUSTERS, scope, name))])
    if not names:
        # The whole list comes first, since a continue token expires within minutes.
        path = client.path(discovery.CLUSTERS, scope)
        for page in [page async for page in connection.pages(path, selector=selector)]:
            clusters = list(page.objects())
            for start in range(0, len(clusters), _PLANNED_AT_ONCE):
                await add(clusters[start : start + _PLANNED_AT_ONCE])
    if not plans and scope:
        terminal.warn(f"no RayClusters {'match ' if selector else ''}in namespace {scope}; -A looks in all")
    return plans


def _cluster_name(text: str) -> str:
    target = targets.parse(text)
    if target and target.kind != "RayCluster":
        raise click.UsageError(
            f"only RayClusters can be refreshed; raypolicy explain {target} names its cluster"
        )
    return target.name if target else text


def _action(plan: Plan, allow_restart: bool) -> str:
    if plan.state != "stale":
        return plan.state
    return "left-out" if plan.restarts and not allow_restart else "refresh"


def _print_plan(plans: list[Plan], allow_restart: bool, output: str) -> None:
    actions = [(each, _action(each, allow_restart)) for each in plans]
    if output == "json":
        terminal.print_json({"clusters": [asdict(each) | {"action": action} for each, action in actions]})
        return
    listed = [(each, action) for each, action in actions if each.state in ("stale", "denied")]
    if listed:
        rows = (
            (each.namespace, each.name, action, len(each.changes), each.pods, findings.causes(each.changes))
            for each, action in listed
        )
        terminal.print_table(("NAMESPACE", "NAME", "ACTION", "CHANGES", "PODS", "BECAUSE OF"), rows, _COLOURS)
        click.echo()
    for each, _ in listed:
        lines = [f"Denied: {each.denial}"] if each.denial else []
        if output == "wide":
            lines += (
                *map(findings.change_line, each.changes),
                *(f"Warning: {text}" for text in each.warnings),
            )
        terminal.print_section(each.title, lines)
    counts = Counter(action for _, action in actions)
    restarting = sum(each.restarts for each, action in actions if action == "refresh")
    wording = {
        "refresh": "to refresh" + (f" ({restarting:,} with a restart)" if restarting else ""),
        "left-out": "left out for needing a restart (--allow-restart)",
        "denied": "denied",
        "current": "current",
        "not-covered": "not opted in",
        "deleted": "being deleted",
    }
    parts = terminal.listed(
        f"{counts[action]:,} {text}" for action, text in wording.items() if counts[action]
    )
    click.echo(terminal.count(len(plans), "cluster") + (f": {parts}" if parts else ""))


async def _carry_out(connection: client.Client, plans: list[Plan], batch_size: int, pause: float) -> None:
    refreshed: list[Plan] = []
    progress = terminal.Progress("cluster", total=len(plans))
    try:
        for start in range(0, len(plans), batch_size):
            await asyncio.sleep(pause if start else 0)
            batch = plans[start : start + batch_size]
            if not all(await asyncio.gather(*(_refresh(connection, each, refreshed) for each in batch))):
                raise click.ClickException(
                    f"stopped with {len(plans) - len(refreshed):,} to go; run it again to go on"
                )
            progress.step(len(batch))
    finally:
        _print_result(refreshed)


async def _refresh(connection: client.Client, plan: Plan, refreshed: list[Plan]) -> bool:
    try:
        if await refreshes.carry_out(connection, plan):
            refreshed.append(plan)
    except (client.ApiError, refreshes.RefreshError) as error:
        terminal.error(f"{plan.title}: {error}")
        return False
    return True


def _print_result(refreshed: list[Plan]) -> None:
    lines = [f"Refreshed {terminal.count(len(refreshed), 'cluster')}."]
    if kept := sum(each.pods == "new-only" and not each.leaves_withdrawn_fields for each in refreshed):
        lines.append(
            f"In {terminal.count(kept, 'cluster')}, any running pods keep their earlier values; "
            "raypolicy audit lists those as lagging."
        )
    if unseen := [each for each in refreshed if each.leaves_withdrawn_fields]:
        lines.append(
            "In these, any running pods keep a withdrawn field that raypolicy audit cannot see. "
            "To replace them:"
        )
        lines += _commands_to_delete_pods(unseen)
    if split := [each for each in refreshed if each.pods == "must-restart"]:
        lines.append(
            "In these, new pods cannot join the running ones, and KubeRay will not restart them. Run:"
        )
        lines += _commands_to_delete_pods(split)
    click.echo("\n".join(lines), err=True)


def _commands_to_delete_pods(plans: list[Plan]) -> Iterator[str]:
    by_namespace: dict[str, list[str]] = {}
    for each in plans:
        by_namespace.setdefault(each.namespace, []).append(each.name)
    for namespace, names in sorted(by_namespace.items()):
        selector = f"{pods.CLUSTER_LABEL} in ({','.join(sorted(names))})"
        yield f"  kubectl delete pods -n {namespace} -l '{selector}'"
