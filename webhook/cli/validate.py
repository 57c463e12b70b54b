"""`raypolicy validate`: every error in a set of policies, and what looks like a mistake."""

import sys
from pathlib import Path

import click

from webhook.cli import options, policy_files, terminal
from webhook.policy import linter, loader
from webhook.policy.crd_fields import Crds


@click.command()
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@options.namespace
@options.crd
@click.argument("directories", type=options.PLACE, nargs=-1, required=True, metavar="DIR...")
def validate(directories: tuple[Path, ...], strict: bool, namespace: str | None, crds: Crds) -> None:
    """Check policy files for errors.

    The directories, or files, are checked as one set. Each error gives its file, line, field and fix.
    The revision is the one that raypolicy status shows once these policies are live.

    \b
    Examples:
      raypolicy validate policies
      raypolicy validate --strict policies teams/vision.yaml
    """
    try:
        policy_set = policy_files.load(directories, namespace, crds)
    except loader.InvalidPolicies as invalid:
        terminal.print_problems(invalid.problems)
        click.echo(terminal.paint(terminal.count(len(invalid.problems), "error"), "red"), err=True)
        sys.exit(1)
    warnings = linter.lint(policy_set)
    for warning in warnings:
        terminal.warn(str(warning))
    # Loading has printed these already.
    warnings += loader.misnamed(directories)
    valid = terminal.count(len(policy_set.policies), "policy is valid", "policies are valid")
    click.echo(valid + (f", with {terminal.count(len(warnings), 'warning')}" if warnings else ""))
    click.echo(f"Revision: {policy_set.revision}")
    sys.exit(strict and bool(warnings))
