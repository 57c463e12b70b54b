"""A command's connection to a cluster. The client is slow to import, so offline commands leave this out."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import click

from webhook.cli import options, policy_files, terminal
from webhook.cluster import client, discovery, live_policies
from webhook.engine import Engine, Environment
from webhook.policy.crd_fields import Crds
from webhook.tools import fleet, install_checks


@dataclass(frozen=True)
class Session:
    connection: client.Client
    access: options.Access
    namespace: str
    """The one given with -n, or else the context's."""

    async def discover(self) -> discovery.Discovery:
        found = discovery.Discovery(self.connection)
        await found.refresh()
        return found

    async def engine(
        self,
        given: policy_files.GivenPolicies | None,
        operator_scheduler: str | None,
        scope: str | None,
        *,
        assume_apply: bool,
    ) -> Engine:
        """Return an engine that knows the cluster's APIs. With no policies given, it has the cluster's."""
        found = await self.discover()
        if discovery.CLUSTERS not in found.apis:
            raise click.ClickException(fleet.NO_RAY)
        if given is None:
            live = await self._live_policies(scope, found.crds)
            policy_set, operator_scheduler = live.policy_set, operator_scheduler or live.operator_scheduler
        else:
            policy_set = given.load(found.crds)
        if assume_apply:
            policy_set = policy_files.assuming_apply(policy_set)
        return Engine(policy_set, Environment(found.apis, found.fields, operator_scheduler))

    async def _live_policies(self, scope: str | None, crds: Crds) -> live_policies.LivePolicies:
        home = self.access.system_namespace or await install_checks.system_namespace(self.connection)
        try:
            live = await live_policies.load(self.connection, home, only_namespace=scope, crds=crds)
        except client.ApiError as error:
            hints = {
                403: "; with a team's rights, use kubectl apply --dry-run=server, or explain KIND/NAME",
                404: f"; if raypolicy is not installed in {home}, give --system-namespace",
            }
            raise click.ClickException(
                terminal.safe(f"cannot read the cluster's policies: {error}{hints.get(error.status, '')}")
            ) from None
        for problem in live.problems:
            terminal.warn(f"not in force as written: {problem}")
        return live


def run[Result](
    work: Callable[[Session], Awaitable[Result]], access: options.Access, namespace: str | None
) -> Result:
    async def connect() -> Result:
        connection = await client.Client.from_kubeconfig(
            access.kubeconfig, access.context, as_user=access.as_user, as_groups=access.as_groups
        )
        async with connection:
            return await work(Session(connection, access, namespace or connection.namespace))

    # The package's log is for `serve`. A command says what went wrong itself.
    logging.getLogger("webhook.cluster").addHandler(logging.NullHandler())
    try:
        return asyncio.run(connect())
    except client.ApiError as error:
        raise click.ClickException(terminal.safe(str(error))) from None
