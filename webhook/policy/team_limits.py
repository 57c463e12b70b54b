"""The limits that keep one team's policies from costing other teams time or memory."""

import json

from webhook.policy import grammar
from webhook.policy.model import Policy
from webhook.policy.validation import Flaw

MAX_BYTES = 16 * 1024
"""Of one policy's `spec`, as JSON without spaces."""
MAX_VALUES = 300
"""Strings, numbers and booleans in one policy's `spec`."""
MAX_EXPRESSIONS = 20
"""CEL expressions in one policy. What they may cost a request is limited by `cel.TEAM_BUDGET`."""
MAX_POLICIES = 20
"""In one namespace, files and resources together."""


def size_flaws(spec: object) -> list[Flaw]:
    """The spec need not be valid."""
    size = len(json.dumps(spec, separators=(",", ":"), ensure_ascii=False).encode())
    if size > MAX_BYTES:
        return [(("spec",), f"has {size} bytes, and a {grammar.TEAM_KIND} may have {MAX_BYTES}; split it")]
    if (count := _values(spec)) > MAX_VALUES:
        return [(("spec",), f"has {count} values, and a {grammar.TEAM_KIND} may have {MAX_VALUES}; split it")]
    return []


def expression_flaws(policy: Policy) -> list[Flaw]:
    message = (
        f"has {policy.cel_expressions} CEL expressions, and a {grammar.TEAM_KIND} may have {MAX_EXPRESSIONS}"
    )
    return [(("spec",), message)] if policy.cel_expressions > MAX_EXPRESSIONS else []


def too_many(namespace: str) -> str:
    return (
        f"namespace {namespace} already has {MAX_POLICIES} policies, which is the limit; delete or merge some"
    )


def _values(spec: object) -> int:
    count, pending = 0, [spec]
    while pending:
        value = pending.pop()
        if value and isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        else:
            count += 1
    return count
