"""The `raypolicy` command. Each subcommand is imported only when it runs, which keeps start-up short."""

import gc
import importlib
import sys
from typing import Any

import click

_COMMANDS = {
    "serve": "Run the admission webhook.",
    "apply": "Print manifests with policy applied.",
    "validate": "Check policy files for errors.",
    "explain": "Show which policy decided each field, and why.",
    "test": "Run the *.test.yaml cases beside the policies.",
    "audit": "List the workloads that lag behind policy.",
    "refresh": "Bring running clusters up to today's policy.",
    "export": "Print a live object with policy's values written in.",
    "status": "Check that admission works, and show Ray clusters.",
    "bundle": "Print a folder of policies, ready to install.",
    "schema": "Print the JSON Schema of a policy, for editors.",
    "completion": "Print the script that completes commands in a shell.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        # The default collects again and again while modules load or a large object is decoded.
        gc.set_threshold(20_000, 10, 10)
        command: click.Command = getattr(importlib.import_module(f"webhook.cli.{cmd_name}"), cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from webhook.policy import validation

            ctx.fail(f"no such command: {args[0]}{validation.suggestion(args[0], _COMMANDS)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from webhook.cli import terminal
        from webhook.documents import reader
        from webhook.policy import loader

        try:
            return super().invoke(ctx)
        except reader.ReadError as error:
            terminal.print_problems([error])
            sys.exit(1)
        except loader.InvalidPolicies as invalid:
            terminal.print_problems(invalid.problems)
            sys.exit(1)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            ) from error


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="raypolicy", message="raypolicy %(version)s")
def main() -> None:
    """Defaults and limits for Ray on Kubernetes, set at admission.

    \b
    Examples:
      raypolicy validate policies
      raypolicy apply --policies policies -o diff cluster.yaml
      raypolicy audit --live -A

    Exit status: 0 fine; 1 denied, invalid or failed; 2 wrong usage.
    """


def kubectl_plugin() -> None:
    """Run as `kubectl-raypolicy`, which kubectl finds on the PATH."""
    main(prog_name="kubectl raypolicy")
