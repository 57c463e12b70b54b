"""The values that the pipeline's steps hand to one another. None is given new attributes once it is made."""

from collections.abc import Mapping, Sequence
from copy import replace
from typing import Any, ClassVar, Final, Literal

import msgspec

from webhook.documents import equality, paths
from webhook.documents.frozen import Frozen
from webhook.documents.paths import Json, Path
from webhook.engine.cache import Cache
from webhook.engine.request import Environment, Request
from webhook.policy import cel, substitution
from webhook.policy.model import Absent, Bound, ListEdit, Mirror, Override, Rank, Role, Setting
from webhook.workloads.kinds.adapter import Kind, PartType

OBJECT: Final = "object"
"""The key of the part that is the object itself."""

ADJUSTMENTS = (Bound, Mirror, Override)
"""The enforced values that change whatever value a field would have, rather than give one."""


class Target(Frozen):
    """What one pass of the pipeline evaluates: the request's object, or the cluster inside a parent."""

    def __init__(
        self,
        kind: Kind,
        object: Json,
        old: Json | None,
        record_key: str,
        request: Request,
        environment: Environment,
        cache: Cache,
        parent: Kind | None = None,
        named: bool = True,
        meter: cel.Meter | None = None,
    ) -> None:
        self.kind = kind
        self.object = object
        self.old = old
        self.record_key = record_key
        self.request = request
        self.environment = environment
        self.cache = cache
        self.parent = parent
        """The kind of the request's object, where the target is the cluster inside it."""
        self.named = named
        """Whether the object has the name that its pods' gang will be known by."""
        self.meter = meter or cel.Meter()
        """Counts CEL's steps over the whole request."""


class Remembered(Frozen):
    """A value that an earlier request set, as the record holds it."""

    source: ClassVar[str] = ""
    title: ClassVar[str] = ""

    def __init__(
        self,
        path: Path,
        value: Any,
        given: Any,
        policy: str,
        rank: Rank,
        enforced: bool,
        role: Role,
        origin: tuple[Path, str] | None,
        was: Any,
        mirrored: bool,
        restored: bool,
        released: bool,
        entry: str,
        list_edit: ListEdit = "",
        from_team: bool = False,
    ) -> None:
        self.path = path
        self.value = value
        """Plain JSON, or a Template where the value is derived again."""
        self.given = given
        """The value that was written, or None if only the template tells."""
        self.policy = policy
        self.rank = rank
        self.enforced = enforced
        self.role = role
        self.origin = origin
        """For a tied value: where the label that it follows is, and that label's value."""
        self.was = was
        """The author's value, which it overrode."""
        self.mirrored = mirrored
        """Whether it only derives from `was`, as a mirrored image does, so a refresh may bring that back."""
        self.restored = restored
        """Whether its entry came with a restored or copied object, so that nothing vouches for it."""
        self.released = released
        """Whether it is no longer put back, as after a skip. A refresh takes it out."""
        self.entry = entry
        """The text of its entry in the record."""
        self.list_edit = list_edit
        """If set, `value` holds a policy's items, while `given` and `was` are whole lists."""
        self.from_team = from_team
        """Whether a team's policy gave the value, before the platform's may have capped it."""


Rule = Setting | Remembered
"""Whatever can give a field its value."""


def is_binding(rule: Rule) -> bool:
    """Whether a rule is today's `enforce`, as against a value that `enforce` gave earlier."""
    return rule.enforced and isinstance(rule, Setting)


def strength(rule: Rule) -> tuple[bool, bool, Rank]:
    """Order rules: today's `enforce`, then remembered values, then today's defaults."""
    return is_binding(rule), isinstance(rule, Remembered), rule.rank


def was_removed(value: Any, removal: Remembered) -> bool:
    """Whether a field's value, or an item of a list, is one that an earlier `absent` took out."""
    removed = [removal.was] if isinstance(removal.path[-1], str) else removal.was
    return any(equality.same(value, each, removal.path) for each in removed)


class Memory(Frozen):
    """What earlier requests set in one part of the stored object."""

    def __init__(
        self,
        held: tuple[Remembered, ...] = (),
        put_back: tuple[Remembered, ...] = (),
        carried: tuple[Remembered, ...] = (),
        withdrawn: tuple[Remembered, ...] = (),
        released: tuple[Remembered, ...] = (),
        unknown: tuple[str, ...] = (),
        kueue_additions: Mapping[str, Any] | None = None,
        stored_views: dict[str, Json] | None = None,
    ) -> None:
        self.held = held
        """The values in the stored part that are not its author's."""
        self.put_back = put_back
        """Those that the result should have too."""
        self.carried = carried
        """Those that the request has, and that are taken out of it to give the author's view."""
        self.withdrawn = withdrawn
        """Those that the author has asked us to take out, or to stop putting back."""
        self.released = released
        """Those that stay as the author's, but that a refresh would take out."""
        self.unknown = unknown
        """The entries that only a later release can apply."""
        self.kueue_additions = kueue_additions
        self.stored_views: dict[str, Json] = {} if stored_views is None else stored_views
        """The author's view of each stored part, once `authors_view.as_stored` has worked it out."""


class Part(Frozen):
    """The object itself, its head or one worker group."""

    def __init__(
        self,
        key: str,
        type: PartType,
        group: str | None,
        pointer: str,
        sent: Json,
        authored: Json,
        visible: Json,
        stored: Json | None = None,
        memory: Memory | None = None,
        with_teams: Json | None = None,
    ) -> None:
        self.key = key
        """Names the part in the record: `object`, `head` or `worker:NAME`."""
        self.type = type
        self.group = group
        """The group's name."""
        self.pointer = pointer
        self.sent = sent
        self.authored = authored
        """As it was sent, without the values that we set earlier."""
        self.visible = visible
        """As `match` and `select` see it: the author's view, with the values of restored entries."""
        self.stored = stored
        self.memory = memory
        """Set wherever `stored` is."""
        self.with_teams = with_teams
        """`visible` with the values of a team's policies, which the platform's limits see as well."""


class Write(Frozen):
    """A rule that took effect, and its entry in the record."""

    def __init__(self, rule: Rule, entry: str, was: Any = None) -> None:
        self.rule = rule
        self.entry = entry
        self.was = was


Action = Literal["guarded", "denied", "overridden", "warned", "audit", "advice", "excepted"]


class Finding(msgspec.Struct, frozen=True):
    """Something that the author should hear. Warnings, denials, metrics and `explain` are views of these."""

    action: Action
    reason: str = ""
    policy: str = ""
    path: Path = ()
    part: str = OBJECT
    title: str = ""
    """Names the field where its path would not lead an admin to the policy's field, or the exception."""
    source: str = ""
    """The policy's file and line."""
    enforced: bool = False
    remembered: bool = False
    """Whether it is about a value that an earlier request set."""
    wanted: Any = None
    """The value as the policy wrote it."""
    value: Any = None
    previous: Any = None
    cluster_spec: Path = ("spec",)
    """Where the spec that `path` refers to lies in the request's object."""
    refreshable: bool = True
    removes: bool = False
    """Whether it is about an `absent`."""


def finding(
    action: Action, rule: Rule, reason: str = "", part: str = OBJECT, value: Any = None, previous: Any = None
) -> Finding:
    """Return a finding about a rule."""
    wanted = None if isinstance(rule.value, (*ADJUSTMENTS, Absent)) else substitution.source_of(rule.value)
    remembered, removes = (
        isinstance(rule, Remembered),
        isinstance(rule.value, Absent) or rule.list_edit == "remove",
    )
    about = (rule.policy, rule.path, part, rule.title, rule.source, rule.enforced, remembered, wanted)
    return Finding(action, reason, *about, value, previous, removes=removes)


class Kept(msgspec.Struct, frozen=True):
    """Withdrawn values that the next merge of a part must put back, because the object needs them."""

    part: int
    """The part's index."""
    values: Sequence[Remembered]
    reason: str


class Ban(msgspec.Struct, frozen=True):
    """Rules that the next merge of a part must leave out, because they would break the object."""

    part: str
    rules: Sequence[Rule]
    values: Mapping[Path, Any]
    """What they had written."""
    findings: Sequence[Finding]

    @property
    def keys(self) -> frozenset[tuple[Rank, Path]]:
        """Identifies the rules, also in a plan that is compiled anew."""
        return frozenset((rule.rank, rule.path) for rule in self.rules)


def ban(part: str, merged: Json, rules: Sequence[Rule], reason: str, field: Path = ()) -> Ban:
    """Ban rules from a part. Several are reported as the field that holds them."""
    reported = {rule.policy: rule for rule in rules if rule.role != "seed"}.values()
    findings = [finding("guarded", rule, reason, part) for rule in reported]
    if len(rules) > 1:
        findings = [replace(each, path=field) for each in findings]
    return Ban(part, rules, {rule.path: paths.get(merged, rule.path) for rule in rules}, findings)
