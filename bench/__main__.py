"""Runs the benchmarks and prints their tables. Needs Linux and at least two cores."""

from pathlib import Path

import click

from bench import (
    cel_cost,
    commands,
    connected,
    costs,
    fleet,
    neighbours,
    ray_pods,
    requirements,
    teams,
    versus,
)

PARTS = (
    "opa",
    "requirements",
    "cel",
    "costs",
    "connected",
    "pods",
    "teams",
    "reports",
    "memory",
    "neighbours",
    "commands",
)


@click.command(help=f"Run the benchmarks: any of {', '.join(PARTS)}, or all. The default is opa.")
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, "all"]))
@click.option("--seconds", default=8.0, show_default=True, help="How long each load is measured for.")
@click.option("--requests", default=1_000_000, show_default=True, help="How many the memory is watched over.")
@click.option("--chart", type=click.Path(dir_okay=False, path_type=Path), help="Write an SVG chart here.")
def main(parts: tuple[str, ...], seconds: float, requests: int, chart: Path | None) -> None:
    chosen = PARTS if "all" in parts else parts or ("opa",)
    if "opa" in chosen:
        versus.run(seconds, chart)
    if "requirements" in chosen:
        requirements.run(seconds)
    if "cel" in chosen:
        cel_cost.run()
    if "costs" in chosen:
        costs.run(seconds)
    if "connected" in chosen:
        connected.run(seconds, requests)
    if "pods" in chosen:
        ray_pods.run()
    if "teams" in chosen:
        teams.run(seconds)
    if "reports" in chosen:
        fleet.reports()
    if "memory" in chosen:
        fleet.memory(requests)
    if "neighbours" in chosen:
        neighbours.run(seconds)
    if "commands" in chosen:
        commands.run()


main()
