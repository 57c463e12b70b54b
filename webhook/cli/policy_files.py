"""Loads the policy files that a command was given, and makes an engine of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click
from click.core import ParameterSource

from webhook.cli import terminal
from webhook.engine import Engine, Environment
from webhook.policy import crd_fields, loader
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.model import PolicySet
from webhook.workloads.namespaces import DEFAULT_NAMESPACE


def load(places: Sequence[Path], namespace: str | None = None, crds: Crds = NO_CRDS) -> PolicySet:
    """Load policies. Finding none is a mistake, since every command would then report that all is well."""
    policy_set = loader.load(places, namespace or DEFAULT_NAMESPACE, crds)
    for problem in loader.misnamed(places):
        terminal.warn(str(problem))
    if not policy_set.policies:
        raise click.ClickException(f"no policies in {terminal.listed(map(str, places))}")
    return policy_set


@dataclass(frozen=True)
class GivenPolicies:
    """--policies and --crd. The files are loaded once it is known which CRDs a cluster has."""

    places: Sequence[Path]
    namespace: str | None
    crds: Crds

    def load(self, installed: Crds = NO_CRDS) -> PolicySet:
        return load(self.places, self.namespace, crds={**installed, **self.crds})

    def offline_engine(self, operator_scheduler: str | None, *, assume_apply: bool) -> Engine:
        policy_set = assuming_apply(self.load()) if assume_apply else self.load()
        fields = crd_fields.field_names(self.crds)
        return Engine(policy_set, Environment(fields=fields, operator_scheduler=operator_scheduler))


def given_policies(
    places: Sequence[Path], crds: Crds, *, live: bool, namespace: str | None
) -> GivenPolicies | None:
    """Return the files to use, or None for the cluster's own policies.

    --live overrides $RAYPOLICY_POLICIES, but not --policies on the command line.
    """
    typed = click.get_current_context().get_parameter_source("policies") == ParameterSource.COMMANDLINE
    if live and not typed:
        return None
    if not places:
        raise click.UsageError("give --policies DIR, or --live for the cluster's own")
    return GivenPolicies(places, namespace, crds)


def assuming_apply(policy_set: PolicySet) -> PolicySet:
    return replace(policy_set, policies=tuple(replace(each, audit=False) for each in policy_set.policies))


def warn_of_audit_mode(policy_set: PolicySet) -> None:
    if audit_only := sorted(policy.name for policy in policy_set.policies if policy.audit):
        terminal.warn(f"not counted, being in Audit mode: {terminal.listed(audit_only)}; add --assume-apply")
