"""Tells what we injected earlier from what the author wrote.

The stored object's record is believed, as far as that object holds its values. The incoming record is
only a claim: anyone can write one, and it counts where today's policy gives the same.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from webhook.documents import equality, paths
from webhook.documents.paths import Path
from webhook.engine import flavors, recollecting, records, scopes, stacks, wishes
from webhook.engine.facts import Environment
from webhook.engine.recollecting import Eraser, Pinned, Recorded
from webhook.engine.runs import Job
from webhook.engine.scopes import Context, Note, Scope
from webhook.policy.model import Setting
from webhook.policy.substitution import Template, Unresolved
from webhook.workloads import parents
from webhook.workloads.namespaces import Namespace

Claims = dict[str, list[tuple[Setting, Any]]]
"""For each scope, the settings that the incoming record names, with the values that the object has."""

_Named = dict[Path, dict[bytes, Setting]]

_HEAVIEST_CLAIMS = 200_000_000


class Past(msgspec.Struct):
    record: records.Record | None
    """The stored object's."""
    refreshing: bool
    refresh: str | None
    claims: Claims = {}
    inherited: bool = False
    """Whether the claims come from the record of the cluster's parent."""
    unreadable: str | None = None
    """The stored record, where `record` had to be made anew."""
    later: dict[str, msgspec.Raw] | None = None
    """The keys that a later release added to the record."""
    brought: Claims = {}
    """On a CREATE, all that the incoming record names and the object holds."""
    brought_scheduler: str | None = None
    given_up: frozenset[tuple[str, Path]] = frozenset()
    """The values that the request carries, and that have to become the author's in order to stay."""
    notes: list[Note] = []

    @property
    def patched(self) -> bool:
        """Whether the stored object has had policy applied."""
        return self.record is not None or self.unreadable is not None


class Earlier(msgspec.Struct):
    """What earlier requests injected into one scope of the stored object."""

    held: list[Setting]
    """All that the stored scope holds."""
    pinned: Pinned
    """What is put back."""
    stored: Scope
    """The stored scope. `stored_as_authored` gives it its author's view."""
    recorded: Recorded | None = None
    withdrawn: list[Setting] = []
    """What the author has asked us to take out."""
    carried: list[Setting] = []
    """Those whose values the request has, and that were taken out for the author's view."""
    released: list[Setting] = []
    """Those that are no longer put back, but that a refresh would take out."""
    entries: dict[Setting, records.Entry] = {}


_NOTHING = {place: Pinned([], place) for place in (scopes.HEAD, scopes.WORKER, "RayCluster", "RayJob", "Pod")}


def read(job: Job, parts: list[Scope]) -> Past | None:
    """Return what the records say, or None for a new object that has none."""
    annotations = paths.get(job.object, ("metadata", "annotations")) or paths.EMPTY
    text = annotations.get(job.record_key)
    inherited = text is None and job.record_key == records.KEY and job.kind == "RayCluster"
    if inherited:
        text = annotations.get(records.TEMPLATE_KEY)
    if job.old is None:
        if text is None:
            return None
        record = records.parse(text)
        brought = _claims(record, parts, inherited)
        past = Past(None, False, None, _open(brought), inherited)
        if record and not inherited:
            past.brought, past.brought_scheduler = brought, record.scheduler
            past.later = records.later_keys(text)
        return past
    stored_text = records.text_of(job.old, job.record_key)
    stored = records.parse(stored_text)
    try:
        if stored:
            recollecting.by_scope(stored, [*parts, *scopes.split(job.kind, job.old, parts[0].context)])
    except records.BadRecord:
        stored = None
    incoming = None if text == stored_text else records.parse(text)
    past = Past(
        stored,
        False,
        stored.refresh if stored else None,
        _open(_claims(incoming, parts, inherited)),
        inherited,
    )
    past.unreadable = stored_text if stored is None else None
    past.later = records.later_keys(stored_text) if stored else None
    asked = job.kind == "RayCluster" and records.REFRESH in annotations
    if asked or (incoming and incoming.refresh):
        # When we are called again for the same update, the annotation is gone but the record remembers.
        metadata = job.old.get("metadata") or paths.EMPTY
        identity = f"{metadata.get('uid')} {metadata.get('resourceVersion')} {stored_text}"
        token = hashlib.sha256(identity.encode()).hexdigest()[:12]
        if asked or (incoming and incoming.refresh == token):
            past.refreshing, past.refresh = True, token
    return past


def _open(claims: Claims) -> Claims:
    """Leave out the entries that are known not to be today's policy."""
    found = {key: [each for each in listed if not _is_settled(each[0])] for key, listed in claims.items()}
    return {key: listed for key, listed in found.items() if listed}


def _is_settled(setting: Setting) -> bool:
    entry = msgspec.json.decode(setting.entry, type=records.Entry)
    return entry.restored or entry.released


def _claims(record: records.Record | None, parts: list[Scope], inherited: bool) -> Claims:
    if record is None:
        return {}
    # In a copy, values such as the gang's name are still those of the object that it was copied from.
    namespace, _, name = record.subject.partition("/")
    context = parts[0].context if inherited else Context(Namespace(namespace), {}, name)
    claims: Claims = {}
    try:
        sets = recollecting.by_scope(record, parts)
    except records.BadRecord:
        return {}
    if sum(recollecting.weight(s.incoming, sets[s.key]) for s in parts if s.key in sets) > _HEAVIEST_CLAIMS:
        return {}
    for scope in parts:
        for setting, value in sets[scope.key].values if scope.key in sets else ():
            value = _given(setting, replace(scope, context=context)) if value is None else value
            have = paths.get(scope.incoming, setting.path)
            if have is not None and equality.same(have, value, setting.path):
                claims.setdefault(scope.key, []).append((setting, have))
    return claims


def _given(setting: Setting, scope: Scope) -> Any:
    """Return the value of an entry that has only a template, or None if that cannot be filled in."""
    try:
        return setting.value.resolve(scope)
    except Unresolved:
        return None


def recall(
    job: Job, parts: list[Scope], past: Past, declined: frozenset[str], environment: Environment
) -> None:
    """Give each scope its stored counterpart and its author's view.

    `declined` names the policies whose defaults the author skips from this update on.
    """
    stored: dict[str, Scope] = {}
    if job.old is not None:
        context = replace(parts[0].context, authored=job.old, derived={})
        stored = {scope.key: scope for scope in scopes.split(job.kind, job.old, context)}
    sets = recollecting.by_scope(past.record, parts) if past.record else {}
    admitted = past.record.not_kueues if past.record else None
    if admitted and parents.suspended(job.request.old or {}):
        admitted = None  # Kueue has taken its keys out again.
    for scope in parts:
        if (old := stored.get(scope.key)) is not None:
            scope.old = old.incoming
            scope.earlier = _earlier(scope, old, sets.get(scope.key), environment)
    spared = _spared(parts, past, declined) if declined else ()
    named: _Named | None = None
    for scope in parts:
        ours: list[Setting] = []
        if scope.earlier:
            _sort_out(job, scope, past, declined, spared)
            ours = scope.earlier.carried
        claimed = past.claims.get(scope.key) if past.claims else None
        if not scope.earlier and stored and past.record and scope.place == scopes.WORKER:
            named = _named_after_groups(past.record, list(stored.values())) if named is None else named
            claimed = [*_copied(scope, named), *(claimed or ())]
        if claimed or (ours and ours[0] not in sets[scope.key].entries):
            both = {s.path: s for s in ours} | {s.path: s for s, _ in claimed or ()}
            scope.authored = scope.final = Eraser(both.values(), scope.place).erase(scope.incoming) or {}
        elif ours:
            scope.authored = scope.final = sets[scope.key].erase(scope.incoming, ours)
        if admitted and scope.earlier and scope.key in admitted:
            flavors.keep(scope, admitted[scope.key])
        if scope.earlier and (
            restored := [s for s in scope.earlier.pinned.settings if scope.earlier.entries[s].restored]
        ):
            shown = replace(scope, writes=[], operations=[], notes=[], plans=[])
            Pinned(restored, scope.place).put_back(shown)
            scope.seen = shown.final
    parts[0].context.authored = parts[0].visible


def _spared(parts: list[Scope], past: Past, declined: frozenset[str]) -> tuple[str, ...]:
    """Return the roles that `skip` leaves alone. Half of a scheduler's keys would strand a gang."""
    for scope in parts:
        for each in scope.earlier.carried if scope.earlier and not past.refreshing else ():
            if each.path == wishes.NAME_IN_GROUP and each.role == "scheduler" and each.policy in declined:
                reason = f"it stays, since the pods use it; {records.REFRESH}=now takes it out"
                past.notes = (
                    [] if each.enforced else [Note("warned", replace(each, title="scheduler"), reason)]
                )
                return ("kueue", "scheduler")
    return ("kueue",)


def _sort_out(job: Job, scope: Scope, past: Past, declined: frozenset[str], spared: tuple[str, ...]) -> None:
    """Decide which earlier values go back, which are taken out, and which become the author's."""
    earlier: Earlier = scope.earlier
    settings, entries = earlier.pinned.settings, earlier.entries
    theirs = {s for s in earlier.carried if (scope.key, s.path) in past.given_up}
    if past.refreshing:
        # Kueue refuses most changes to its labels, and its hold on a workload is not ours to undo.
        withdraw(scope, [each for each in settings if each.role != "kueue"])
    else:
        theirs.update(s for s in earlier.carried if _lost_its_source(s, job))
        skipped = [s for s in settings if s.policy in declined and not s.enforced and s.role not in spared]
        earlier.released = [
            s
            for s in earlier.carried
            if entries[s].released or s in skipped or (s in theirs and not _is_derived(s))
        ]
        theirs.update(earlier.released)
        withdraw(scope, [s for s in skipped if s not in theirs])
        if dropped := theirs | {s for s in settings if entries[s].released}:
            earlier.pinned = Pinned([s for s in earlier.pinned.settings if s not in dropped], scope.place)
    earlier.carried = [s for s in earlier.carried if s not in theirs]


def _is_derived(setting: Setting) -> bool:
    return setting.origin is not None or (
        isinstance(setting.value, Template) and setting.value.follows_author
    )


def _lost_its_source(setting: Setting, job: Job) -> bool:
    """Whether this update deletes a label or annotation that a value was made from."""
    if not isinstance(setting.value, Template):
        return False
    sources = (
        ("metadata", each.source, each.key)
        for each in setting.value.references
        if each.source in ("labels", "annotations")
    )
    return any(paths.get(job.object, at) is None and paths.get(job.old, at) is not None for at in sources)


def lost(scope: Scope, past: Past, left_out: Mapping[tuple[str, Path], Any]) -> Iterator[Path]:
    """Yield the values that the request carries and that the merge has changed without a right to."""
    earlier: Earlier = scope.earlier
    claimed = {setting.path for setting, _ in past.claims.get(scope.key, ())}
    for each in earlier.carried:
        path = each.path
        if path in claimed:
            continue
        now = paths.get(scope.final, path)
        if now is not None and equality.same(now, paths.get(scope.incoming, path), path):
            continue
        if past.refreshing:
            if each.was is not None and not _was_mirrored(earlier.entries[each]):
                yield path
        elif not (
            each in earlier.withdrawn
            or (scope.key, path) in left_out
            or any(_succeeds(write.setting, each) for write in scope.writes)
        ):
            yield path


def _succeeds(written: Setting, earlier: Setting) -> bool:
    if written.path == earlier.path or written.entry == earlier.entry:
        return True
    return bool(written.origin and earlier.origin and written.origin[0] == earlier.origin[0])


def _was_mirrored(entry: records.Entry) -> bool:
    if entry.mirrored is not None or entry.path[-1] != "image":
        return bool(entry.mirrored)
    # Release 0.1.0 did not say. A mirror keeps the tag or digest.
    old, new = (str(image).rpartition("/")[2].partition(":")[2] for image in (entry.was, entry.value))
    return old == new


def keep_entries(scope: Scope, past: Past) -> None:
    """Note the entries that stay in the record although the merge did not write them."""
    written = {write.setting.path for write in scope.writes}

    def stays(setting: Setting) -> bool:
        path = setting.path
        return path not in written and equality.same(
            paths.get(scope.final, path), paths.get(scope.incoming, path), path
        )

    scope.kept = []
    for setting, value in past.brought.get(scope.key, ()):
        if stays(setting):
            # Nothing vouches for the entry, so it keeps its value and is never derived again.
            fixed = isinstance(setting.value, Template) and not setting.value.constant
            plain = {"value": value, "template": None, "frozen": None} if fixed else {}
            if fixed or not isinstance(setting.value, Template) or _given(setting, scope) == value:
                scope.kept.append(records.amended(setting.entry, restored=True, **plain))
    if (earlier := scope.earlier) and earlier.recorded:
        scope.kept += (records.amended(s.entry, released=True) for s in earlier.released if stays(s))
        scope.kept += () if past.refreshing else earlier.recorded.unknown


def _named_after_groups(record: records.Record, stored: list[Scope]) -> _Named:
    """Return the values that we made from the names of the stored worker groups."""
    sets = recollecting.by_scope(record, stored)
    named: _Named = {}
    for scope in stored:
        for setting, value in sets[scope.key].values if scope.key in sets else ():
            is_named = value is None and setting.value.per_group and scope.place == scopes.WORKER
            if is_named and (value := _given(setting, scope)) is not None:
                named.setdefault(setting.path, {})[msgspec.json.encode(value, order="sorted")] = setting
    return named


def _copied(scope: Scope, named: _Named) -> Iterator[tuple[Setting, Any]]:
    """Yield those that a new group holds. It is a renamed or copied one, and must get its own."""
    for path, settings in named.items():
        have = paths.get(scope.incoming, path)
        if setting := settings.get(msgspec.json.encode(have, order="sorted")):
            yield setting, have


def withdraw(scope: Scope, settings: list[Setting]) -> None:
    earlier: Earlier = scope.earlier
    if settings:
        gone = set(settings)
        earlier.withdrawn = [*earlier.withdrawn, *settings]
        earlier.pinned = Pinned([each for each in earlier.pinned.settings if each not in gone], scope.place)


def restore(scope: Scope, settings: list[Setting]) -> None:
    earlier: Earlier = scope.earlier
    earlier.withdrawn = [each for each in earlier.withdrawn if each not in settings]
    earlier.pinned = Pinned([*earlier.pinned.settings, *settings], scope.place)


def _earlier(scope: Scope, old: Scope, recorded: Recorded | None, environment: Environment) -> Earlier:
    """Find the settings of a set whose values the stored scope has, and those that the request has too."""
    if recorded is None:
        return Earlier([], _NOTHING[scope.place], old)
    kind, start = stacks.location(scope.place)

    def holds(path: Path, value: Any) -> bool:
        stored = paths.get(old.incoming, path)
        return stored is not None and (
            equality.same(stored, value, path)
            or equality.same(stored, environment.pruned(kind, (*start, *path), value), path)
        )

    held = [s for s, value in recorded.values if holds(s.path, _given(s, scope) if value is None else value)]
    moved = recollecting.follow_containers(recorded, old.incoming, scope.incoming)
    pinned, carried = [], []
    for setting, value in moved.values:
        path, stored_at = setting.path, moved.stored_at.get(setting, setting.path)
        value = _given(setting, scope) if value is None else value
        if holds(stored_at, value):
            pinned.append(setting)
            have = paths.get(scope.incoming, path)
            if have is not None and (
                equality.same(have, paths.get(old.incoming, stored_at), path)
                or equality.same(have, value, path)
            ):
                carried.append(setting)
    whole = moved.pinned if len(pinned) == len(moved.values) else Pinned(pinned, scope.place)
    held = [s for s in held if not (recorded.entries[s].restored or recorded.entries[s].released)]
    return Earlier(held, whole, old, recorded, carried=carried, entries=moved.entries)


def stored_as_authored(scope: Scope) -> Scope:
    """Return the stored counterpart of a scope, with its author's view."""
    earlier: Earlier = scope.earlier
    old = earlier.stored
    if earlier.recorded and earlier.held and old.authored is old.incoming:
        old.authored = earlier.recorded.erase(old.incoming, earlier.held)
        if old.key == scopes.OBJECT:
            old.context.authored = old.authored
    return old


def stored_scopes(job: Job, parts: list[Scope], *, with_workers: bool) -> list[Scope]:
    """Return the stored object's scopes with their author's view. Only CEL needs the workers."""
    own = [stored_as_authored(scope) for scope in (parts if with_workers else parts[:2]) if scope.earlier]
    if not with_workers:
        return [scope for scope in own if scope.place != scopes.WORKER]
    known = {scope.key: scope for scope in own}
    return [known.get(scope.key, scope) for scope in scopes.split(job.kind, job.old or {}, own[0].context)]
