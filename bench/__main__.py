"""Runs the benchmarks and prints their tables. Needs Linux and at least two cores."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click

from bench import (
    cel_cost,
    commands,
    connected,
    costs,
    features,
    fleet,
    heaviest,
    neighbours,
    ray_pods,
    requirements,
    teams,
    versus,
)


@dataclass(frozen=True)
class Options:
    seconds: float
    requests: int
    chart: Path | None


PARTS: dict[str, Callable[[Options], None]] = {
    "opa": lambda options: versus.run(options.seconds, options.chart),
    "requirements": lambda options: requirements.run(options.seconds),
    "features": lambda options: features.run(options.seconds),
    "cel": lambda _: cel_cost.run(),
    "costs": lambda options: costs.run(options.seconds),
    "connected": lambda options: connected.run(options.seconds, options.requests),
    "pods": lambda _: ray_pods.run(),
    "teams": lambda options: teams.run(options.seconds),
    "reports": lambda _: fleet.reports(),
    "memory": lambda options: fleet.memory(options.requests),
    "neighbours": lambda options: neighbours.run(options.seconds),
    "heaviest": lambda _: heaviest.run(),
    "commands": lambda _: commands.run(),
}


@click.command(help=f"Run the benchmarks: any of {', '.join(PARTS)}, or all. The default is opa.")
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, "all"]))
@click.option("--seconds", default=8.0, show_default=True, help="How long each load is measured for.")
@click.option("--requests", default=1_000_000, show_default=True, help="How many the memory is watched over.")
@click.option("--chart", type=click.Path(dir_okay=False, path_type=Path), help="Write an SVG chart here.")
def main(parts: tuple[str, ...], seconds: float, requests: int, chart: Path | None) -> None:
    for part in PARTS if "all" in parts else parts or ("opa",):
        PARTS[part](Options(seconds, requests, chart))


main()
