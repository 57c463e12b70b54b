"""The command line, from a cold start."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from bench import inputs, servers, tables
from testbed import programs


def run() -> None:
    tables.show("The command line", ("Command", "Input", "Time"), _rows())


def _seconds(*arguments: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "webhook", *arguments], check=True, capture_output=True, timeout=600
    )
    return time.perf_counter() - started


def _rows() -> Iterator[tuple[str, str, str]]:
    policies = servers.POLICIES / "platform.yaml"
    one = yaml.safe_dump(inputs.cluster(2, 2))
    with servers.scratch() as directory:
        file = directory / "input.yaml"
        file.write_text(one)
        for name, which in (("shipped", programs.ROOT / "policies"), ("platform", policies)):
            seconds = statistics.median(_seconds("apply", f"--policies={which}", file) for _ in range(5))
            yield "`apply`", f"1 cluster, {name} policies", f"{seconds:.2f} s"
        for command, *flags in (["apply"], ["audit", "-A", "--fail-on=never"]):
            for count in (500, 5000):
                file.write_text(
                    "---\n".join(one.replace(inputs.SERIAL, str(index)) for index in range(count))
                )
                yield (
                    f"`{command}`",
                    f"{count:,} clusters",
                    f"{_seconds(command, f'--policies={policies}', *flags, file):.1f} s",
                )
        for count in (100, 1000):
            file.write_text(inputs.team_policies(count))
            yield "`validate`", f"{count:,} policies", f"{_seconds('validate', file):.2f} s"
