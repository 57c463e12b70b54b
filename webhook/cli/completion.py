"""`raypolicy completion`: prints a shell completion script."""

import click
from click import shell_completion

_SHELLS = {
    "bash": shell_completion.BashComplete,
    "zsh": shell_completion.ZshComplete,
    "fish": shell_completion.FishComplete,
}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    Examples:
      source <(raypolicy completion bash)
      source <(raypolicy completion zsh)
      raypolicy completion fish | source
    """
    click.echo(_SHELLS[shell](context.find_root().command, {}, "raypolicy", "_RAYPOLICY_COMPLETE").source())
