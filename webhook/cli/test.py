"""`raypolicy test`: the cases beside a set of policies."""

import sys
from pathlib import Path

import click

from webhook.cli import options, policy_files, terminal
from webhook.policy import loader
from webhook.policy.crd_fields import Crds
from webhook.tools import cases, junit


@click.command()
@click.option(
    "--junit", "report", type=click.Path(dir_okay=False, path_type=Path), help="Also write JUnit XML."
)
@click.option("--verbose", "-v", is_flag=True, help="List the cases that pass, too.")
@options.operator_scheduler
@options.assume_apply
@options.crd
@options.now
@click.argument(
    "directories",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    nargs=-1,
    required=True,
    metavar="DIR...",
)
def test(
    directories: tuple[Path, ...],
    report: Path | None,
    verbose: bool,
    operator_scheduler: str | None,
    assume_apply: bool,
    crds: Crds,
    now: float,
) -> None:
    """Run the *.test.yaml cases beside the policies.

    Each DIR is one set of policies, and its cases run against that whole set. Finding no cases is a failure.

    \b
    Examples:
      raypolicy test policies
      raypolicy test --junit report.xml staging production
    """
    results = [
        result
        for directory in directories
        for result in _run(directory, crds, now, operator_scheduler, assume_apply)
    ]
    for result in results:
        if result.failures or verbose:
            _print(result)
    if report:
        report.write_text(junit.report(results), encoding="utf-8")
    failed = sum(bool(result.failures) for result in results)
    click.echo(
        terminal.paint(f"{len(results) - failed} passed, {failed} failed", "red" if failed else "green")
    )
    sys.exit(failed > 0)


def _run(
    directory: Path, crds: Crds, now: float, operator_scheduler: str | None, assume_apply: bool
) -> list[cases.Result]:
    try:
        given = policy_files.GivenPolicies([directory], None, crds)
        engine = given.offline_engine(operator_scheduler, assume_apply=assume_apply)
    except loader.InvalidPolicies as invalid:
        return [cases.Result("the policies load", str(directory), 0, list(map(str, invalid.problems)))]
    results = [
        result for file in loader.case_files(directory) for result in cases.run(file, engine.preview, now)
    ]
    if any(result.failures for result in results):
        policy_files.warn_of_audit_mode(engine.policy_set)
    nothing = "no cases found; write them in *.test.yaml files beside the policies"
    return results or [cases.Result("there are cases", str(directory), 0, [nothing])]


def _print(result: cases.Result) -> None:
    verdict = terminal.paint("FAIL", "red") if result.failures else terminal.paint("ok  ", "green")
    place = f"{result.file}:{result.line}" if result.line else result.file
    click.echo(f"{verdict} {terminal.safe(f'{place}: {result.name}')}")
    for failure in result.failures:
        for line in failure.split("\n"):
            click.echo(f"     {terminal.diff_line(line)}")
