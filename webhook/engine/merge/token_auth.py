"""Adds what a cluster needs besides `authOptions`, where policy asks for token authentication."""

from collections.abc import Mapping
from typing import Final

from webhook.documents import equality, paths
from webhook.documents.paths import Path
from webhook.engine.cache import Cache
from webhook.engine.merge.part import Inputs
from webhook.engine.merge.plan import NOTHING_BANNED, Banned, Merged, Plan
from webhook.engine.model import Part
from webhook.policy.model import Setting, weakest_rank
from webhook.workloads import clusters, parents, tokens, versions
from webhook.workloads.kinds.adapter import PartType

_MODE: Final[Path] = (*tokens.OPTIONS, "mode")
_VERSION: Final[Path] = ("spec", "rayVersion")
_SUBMITTER: Final[Path] = (*clusters.POD, "containers", paths.named(parents.SUBMITTER_NAME))


def completed(
    inputs: Inputs, parts: list[Part], merged: list[Merged], banned: Mapping[str, Banned]
) -> list[Merged]:
    """Return a merged cluster with a `rayVersion`, and with the token in its job's submitter."""
    root = merged[0]
    if paths.get(root.value, _MODE) != "token" or len(merged) < 2:
        return merged
    # A cluster that has these options already gets back what it was given then, and nothing new.
    stored = None if inputs.refreshing else paths.get(parts[0].stored, tokens.OPTIONS)
    if stored == paths.get(root.value, tokens.OPTIONS):
        return merged
    # Policy may ask for a token that the author has asked for too, and then it has written nothing.
    rules = (*(write.rule for write in root.writes), *inputs.stack.settings)
    cause = next((rule for rule in rules if rule.path[:2] == tokens.OPTIONS), None)
    if cause is None:
        return merged

    (root_part, head_part), head, merger = parts[:2], merged[1], inputs.merger
    by = (merger.cache, cause.policy, cause.source)
    if version := _missing_version(root, head, head_part):
        plan = merger.cache.get(_version_plan, *by, root_part.type, version)
        root = merger.apply(plan, root_part, banned.get(root_part.key, NOTHING_BANNED), root)
    # The head of a cluster that exists gets its earlier values back, and nothing new.
    is_afresh = head_part.stored is None or inputs.refreshing
    if is_afresh and (secret := _missing_secret(root, head, merger.context.name)):
        plan = merger.cache.get(_submitter_plan, *by, head_part.type, secret)
        head = merger.apply(plan, head_part, banned.get(head_part.key, NOTHING_BANNED), head)
    return [root, head, *merged[2:]]


def _missing_version(root: Merged, head: Merged, head_part: Part) -> str | None:
    """KubeRay refuses a token unless `rayVersion` allows one, whatever the image says."""
    if paths.get(root.value, _VERSION):
        return None
    version = versions.ray_version(None, head.value, head_part.authored)
    return versions.show(version) if version and version >= tokens.SUPPORTED_FROM else None


def _missing_secret(root: Merged, head: Merged, cluster_name: str) -> str | None:
    """In SidecarMode KubeRay builds the submitter from the job's own spec, before policy sees the cluster."""
    if paths.get(root.value, paths.label(parents.SUBMISSION_LABEL)) != "SidecarMode":
        return None
    submitter = paths.get(head.value, _SUBMITTER)
    secret: str = paths.get(root.value, (*tokens.OPTIONS, "secretName")) or tokens.secret_name(cluster_name)
    has_it = all(
        equality.same(tokens.variable(submitter, entry["name"]), entry, ("env",))
        for entry in tokens.variables(secret)
    )
    return None if submitter is None or has_it else secret


def _version_plan(cache: Cache, policy: str, source: str, part_type: PartType, version: str) -> Plan:
    return Plan([Setting(_VERSION, version, policy, weakest_rank(policy), source)], part_type, cache)


def _submitter_plan(cache: Cache, policy: str, source: str, part_type: PartType, secret: str) -> Plan:
    # These are enforced, because KubeRay may have pointed the submitter at a Secret that policy replaced.
    settings = (
        Setting(
            (*_SUBMITTER, "env", paths.named(entry["name"])),
            entry,
            policy,
            weakest_rank(policy),
            source,
            enforced=True,
        )
        for entry in tokens.variables(secret)
    )
    return Plan(settings, part_type, cache)
