"""`raypolicy schema`: the policy language for editors."""

import click

from webhook.cli import terminal
from webhook.policy import json_schema


@click.command()
def schema() -> None:
    """Print the JSON Schema of a policy, for editors.

    \b
    Example:
      raypolicy schema > policy.schema.json

    Keep that file outside the policy directory, and start each policy file with:

    \b
      # yaml-language-server: $schema=../policy.schema.json
    """
    terminal.print_json(json_schema.json_schema())
