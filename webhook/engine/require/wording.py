"""Puts violations into a denial or a warning. Each violation's own reason is beside its check."""

from collections.abc import Mapping, Sequence

from webhook.engine.model import Finding
from webhook.policy.model import Policy

NOT_WORSE = " (allowed, since this update does not make it worse)"
MADE_BY_KUBERAY = " (allowed, since KubeRay makes this for an owner that was admitted)"

_MOST_REASONS = 20


def denial(denying: Mapping[Policy, Sequence[Finding]]) -> str | None:
    return "; ".join(_of_policy(policy, found) for policy, found in denying.items()) or None


def warning(finding: Finding) -> str:
    mode = "in Audit mode, would deny the request: " if finding.action == "audit" else ""
    return f"policy {finding.policy}: {mode}{finding.reason}"


def _of_policy(policy: Policy, findings: Sequence[Finding]) -> str:
    reasons = [each.reason for each in findings[:_MOST_REASONS]]
    if len(findings) > _MOST_REASONS:
        reasons.append(f"and {len(findings) - _MOST_REASONS} more")
    about = " ".join(filter(None, (policy.description, policy.contact and f"Contact: {policy.contact}")))
    return f"policy {policy.name}: {'; '.join(reasons)}" + (f" [{about}]" if about else "")
