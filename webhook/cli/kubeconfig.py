"""What `audit` and `status` share: reaching a cluster as kubectl would."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

import click

from webhook.cluster import client, discovery

Result = TypeVar("Result")


@dataclass(frozen=True)
class Session:
    connection: client.Client
    scope: str | None
    """The namespace to work in, or None for all."""
    found: discovery.Discovery


def run(
    work: Callable[[Session], Awaitable[Result]],
    *,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    all_namespaces: bool,
) -> Result:
    async def connect() -> Result:
        async with await client.Client.from_kubeconfig(kubeconfig, context) as connection:
            found = discovery.Discovery(connection)
            await found.refresh()
            return await work(
                Session(connection, None if all_namespaces else namespace or connection.namespace, found)
            )

    try:
        return asyncio.run(connect())
    except client.ApiError as error:
        raise click.ClickException(str(error)) from None
