"""Fills in a group's Ray label from its node selector or required affinity, or the other way round."""

from collections.abc import Sequence
from copy import replace

from webhook.documents import names, paths
from webhook.documents.paths import Json, Path
from webhook.engine import messages, model
from webhook.engine.cache import Cache
from webhook.engine.merge import plan, teams
from webhook.engine.merge.plan import Banned, Merged, Merger, Plan
from webhook.engine.model import Ban, Part
from webhook.engine.request import Environment
from webhook.policy.model import Setting, Tie
from webhook.workloads import clusters, pods
from webhook.workloads.kinds.adapter import PartType

_AFFINITY: Path = (*clusters.POD, *pods.REQUIRED_AFFINITY)


def tie(
    merger: Merger,
    ties: Sequence[Tie],
    known: Sequence[Tie] | None,
    part: Part,
    merged: Merged,
    banned: Banned,
    limits: Sequence[Setting],
) -> Merged | Ban:
    """Tie a merged group's labels, or return the default that has to be left out first.

    `known` holds the ties that apply to the stored object too, or is None where all are made afresh.
    A tie is applied after all else, so a team's has to keep off the fields of the enforced `limits`.
    """
    for each in ties:
        ray, node, node_source = _sides(each, merged.value)
        if (ray is None and node is None) or _is_settled(each, known, part, ray, node):
            continue
        expected = ray if each.values is None else each.values.get(ray or "")
        if node is not None and expected not in (None, node):
            reason = messages.LABELS_CONTRADICT.format(
                ray_label=each.ray_label, ray=ray, node_label=each.node_label, node=node
            )
            ours = [write.rule for write in merged.writes if write.rule.path in each.sides]
            if defaults := [rule for rule in ours if not rule.enforced]:
                return model.ban(part.key, merged.value, [min(defaults, key=model.strength)], reason)
            merged = replace(
                merged, findings=[*merged.findings, model.finding("warned", each.setting, reason, part.key)]
            )
        elif names.LABEL_VALUE.fits(ray or "") and names.LABEL_VALUE.fits(node or ""):
            other_side = merger.cache.get(
                _plan, merger.cache, merger.environment, each, ray, node, node_source, part.type
            )
            if other_side:
                left_out = banned | teams.against_limits(other_side.rules, limits) if limits else banned
                merged = merger.apply(other_side, part, left_out, merged)
    return merged


def _sides(tie: Tie, group: Json) -> tuple[str | None, str | None, Path]:
    """Return a group's Ray label, its node's label, and where that is stated."""
    ray, node = paths.get(group, tie.sides[0]), paths.get(group, tie.sides[1])
    if ray is not None or node is not None or paths.get(group, _AFFINITY) is None:
        return ray, node, tie.sides[1]
    source: Path = (
        *_AFFINITY,
        0,
        "matchExpressions",
        (("key", tie.node_label), ("operator", "In")),
        "values",
        0,
    )
    return None, pods.label_at(group, source), source


def _is_settled(tie: Tie, known: Sequence[Tie] | None, part: Part, ray: str | None, node: str | None) -> bool:
    """Whether the group exists already and this update gives no cause to tie it."""
    if part.stored is None or known is None or (tie.setting.enforced and tie not in known):
        return False
    return (ray, node) == _sides(tie, part.stored)[:2]


def _plan(
    cache: Cache,
    environment: Environment,
    tie: Tie,
    ray: str | None,
    node: str | None,
    node_source: Path,
    part_type: PartType,
) -> Plan | None:
    ray_side, node_side = tie.sides
    if ray is None:
        origin = (node_source, node or "")
        ray = (
            node if tie.values is None else next((key for key, to in tie.values.items() if to == node), None)
        )
        side, value = ray_side, ray
    else:
        origin = (ray_side, ray)
        side, value = node_side, ray if tie.values is None else tie.values.get(ray)
    if ray is None or value is None:
        return None
    tolerations = (*tie.tolerations, *tie.tolerations_by_value.get(ray, ()))
    settings = (replace(tie.setting, path=side, value=value), *tolerations)
    return plan.storable(
        cache, environment, (replace(s, role="tie", origin=origin) for s in settings), part_type
    )
