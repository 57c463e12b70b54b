"""`raypolicy schema`: the policy language for editors."""

import click

from webhook.cli import terminal
from webhook.policy import crds, json_schema


@click.command()
@click.option("--crds", "as_crds", is_flag=True, help="Print the CustomResourceDefinitions instead.")
def schema(as_crds: bool) -> None:
    """Print the JSON Schema of a policy, for editors.

    \b
    Example:
      raypolicy schema > policy.schema.json

    Keep that file outside the policy directory, and start each policy file with:

    \b
      # yaml-language-server: $schema=../policy.schema.json
    """
    if as_crds:
        click.echo(crds.as_yaml(), nl=False)
    else:
        terminal.print_json(json_schema.json_schema())
