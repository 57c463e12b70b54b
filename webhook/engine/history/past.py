"""Reads the records of a request.

The stored object's record is believed, as far as that object holds its values. The record that a request
brings is only a claim: anyone can write one, so it counts where today's policy gives the same.
"""

import hashlib
from collections.abc import Iterator, Mapping
from copy import replace
from typing import Any, Final

import msgspec

from webhook import records
from webhook.documents import equality, paths
from webhook.documents.frozen import Frozen
from webhook.documents.paths import EMPTY, Path
from webhook.engine import parts, sources
from webhook.engine.history import remembered
from webhook.engine.history.remembered import RememberedSet
from webhook.engine.model import Part, Remembered, Target
from webhook.engine.sources import Context
from webhook.policy.model import Absent
from webhook.workloads.namespaces import Namespace

Claims = Mapping[str, list[tuple[Remembered, Any]]]
"""For each part, the entries of the request's record whose values the request has, with those values."""

_HEAVIEST_CLAIMS: Final = 200_000_000


class Past(Frozen):
    """What the records say."""

    def __init__(
        self,
        stored: Mapping[str, Part] = EMPTY,
        record: records.Record | None = None,
        sets: Mapping[str, RememberedSet] = EMPTY,
        unreadable: str | None = None,
        later: Mapping[str, msgspec.Raw] = EMPTY,
        refreshing: bool = False,
        refresh: str | None = None,
        claims: Claims = EMPTY,
        inherited: bool = False,
        brought: Claims = EMPTY,
        brought_scheduler: str | None = None,
        is_restore: bool = False,
        given_up: frozenset[tuple[str, Path]] = frozenset(),
        scheduler_stays: bool = False,
    ) -> None:
        self.stored = stored
        """The stored object's parts."""
        self.record = record
        """The stored object's record, or a stand-in for one that cannot be read."""
        self.sets = sets
        self.unreadable = unreadable
        """The stored record's text, if it cannot be read."""
        self.later = later
        """The keys that a later release added to the record."""
        self.refreshing = refreshing
        self.refresh = refresh
        self.claims = claims
        """Those that have not been disproved yet."""
        self.inherited = inherited
        """Whether the claims come from the record of the cluster's parent."""
        self.brought = brought
        """All that the record of a restored or copied object names, and the object holds."""
        self.brought_scheduler = brought_scheduler
        self.is_restore = is_restore
        """Whether that record is the object's own, so that nothing is derived again as it is for a copy."""
        self.given_up = given_up
        """The values that the request carries, and that have to become the author's in order to stay."""
        self.scheduler_stays = scheduler_stays
        """Whether today's `enforce` keeps the scheduler that a skipped default gave."""

    @property
    def patched(self) -> bool:
        """Whether the stored object has had policy applied."""
        return self.record is not None or self.unreadable is not None

    @property
    def scheduler(self) -> str | None:
        return self.record.scheduler if self.record else None

    @property
    def has_restored_entries(self) -> bool:
        return bool(self.sets) and not all(each.ordinary for each in self.sets.values())

    @property
    def has_teams(self) -> bool:
        return any(each.has_teams for each in self.sets.values())

    def policies(self) -> Iterator[str]:
        return (each.policy for found in set(self.sets.values()) for each in found.values)


NO_PAST: Final = Past()
"""That of a new object without a record."""


def read_past(target: Target, sent: list[Part]) -> Past:
    annotations = paths.get(target.object, ("metadata", "annotations")) or EMPTY
    text = annotations.get(target.record_key)
    inherited = text is None and target.kind.has_groups and target.parent is None
    if inherited:
        text = annotations.get(records.TEMPLATE_KEY)
    if target.old is None:
        return NO_PAST if text is None else _of_new_object(target, sent, text, inherited)
    stored_text = records.text_of(target.old, target.record_key)
    incoming = None if text == stored_text else records.parse(text)
    stored = parts.stored(target.kind, target.old, sent)
    record, sets = _checked(records.parse(stored_text), stored, target)
    refreshing, token = False, record.refresh if record else None
    asked = target.request.refresh or (target.kind.has_groups and records.REFRESH in annotations)
    if asked or (incoming and incoming.refresh):
        # When we are called again for the same update, the annotation is gone but the record remembers.
        metadata = target.old.get("metadata") or EMPTY
        identity = f"{metadata.get('uid')} {metadata.get('resourceVersion')} {stored_text}"
        this_update = hashlib.sha256(identity.encode()).hexdigest()[:12]
        if asked or (incoming and incoming.refresh == this_update):
            refreshing, token = True, this_update
    later = records.later_keys(record, stored_text) if record else EMPTY
    claims = _open(_claims(incoming, target, sent, inherited)) if incoming else EMPTY
    return Past(
        stored, record, sets, None if record else stored_text, later, refreshing, token, claims, inherited
    )


def with_stand_in(past: Past, target: Target, text: str | None) -> Past:
    """Use another record in place of a stored one that cannot be read."""
    record, sets = _checked(records.parse(text), past.stored, target)
    return replace(past, record=record, sets=sets)


def _of_new_object(target: Target, sent: list[Part], text: str, inherited: bool) -> Past:
    record = records.parse(text)
    claims = _claims(record, target, sent, inherited) if record else EMPTY
    if record is None or inherited:
        return Past(claims=_open(claims), inherited=inherited)
    later = records.later_keys(record, text)
    own = f"{target.request.namespace.name}/{paths.get(target.object, ('metadata', 'name'))}"
    return Past(
        later=later,
        claims=_open(claims),
        brought=claims,
        brought_scheduler=record.scheduler,
        is_restore=record.subject == own and not target.kind.is_pod,
    )


def _checked(
    record: records.Record | None, stored: Mapping[str, Part], target: Target
) -> tuple[records.Record | None, Mapping[str, RememberedSet]]:
    try:
        return record, remembered.by_part(record, stored.values(), target.cache) if record else EMPTY
    except records.BadRecord:
        return None, EMPTY


def _claims(record: records.Record, target: Target, sent: list[Part], inherited: bool) -> Claims:
    _, sets = _checked(record, {part.key: part for part in sent}, target)
    claiming = [(part, sets[part.key].fitting(part.sent)) for part in sent if part.key in sets]
    work = sum(
        len(values) * len(msgspec.json.encode(part.sent)) for part, values in claiming if len(values) > 16
    )
    if work > _HEAVIEST_CLAIMS:
        return EMPTY
    # In a copy, values such as the gang's name are still those of the object that it was copied from.
    namespace, _, name = record.subject.partition("/")
    context = (
        sources.context_of(target, target.object) if inherited else Context(Namespace(namespace), {}, name)
    )
    claims: dict[str, list[tuple[Remembered, Any]]] = {}
    for part, values in claiming:
        for each in values:
            have = paths.get(part.sent, each.path)
            if type(each.value) is Absent or (
                have is not None and equality.same(have, remembered.given(each, context, part), each.path)
            ):
                claims.setdefault(part.key, []).append((each, have))
    return claims


def _open(claims: Claims) -> Claims:
    """Leave out the entries that are known not to come from today's policy."""
    found = {
        key: [c for c in listed if not (c[0].restored or c[0].released)] for key, listed in claims.items()
    }
    return {key: listed for key, listed in found.items() if listed}
