"""The values that the pipeline's steps hand to one another. All are frozen."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Final, Literal

import msgspec

from webhook.documents import equality, paths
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


class Target(msgspec.Struct, frozen=True):
    """What one pass of the pipeline evaluates: the request's object, or the cluster inside a parent."""

    kind: Kind
    object: Json
    old: Json | None
    record_key: str
    request: Request
    environment: Environment
    cache: Cache
    parent: Kind | None = None
    """The kind of the request's object, where the target is the cluster inside it."""
    named: bool = True
    """Whether the object has the name that its pods' gang will be known by."""
    meter: cel.Meter = msgspec.field(default_factory=cel.Meter)
    """Counts CEL's steps over the whole request."""


class Remembered(msgspec.Struct, frozen=True, eq=False):
    """A value that an earlier request set, as the record holds it."""

    path: Path
    value: Any
    """Plain JSON, or a Template where the value is derived again."""
    given: Any
    """The value that was written, or None if only the template tells."""
    policy: str
    rank: Rank
    enforced: bool
    role: Role
    origin: tuple[Path, str] | None
    """For a tied value: where the label that it follows is, and that label's value."""
    was: Any
    """The author's value, which it overrode."""
    mirrored: bool
    """Whether it only derives from `was`, as a mirrored image does, so that a refresh may bring that back."""
    restored: bool
    """Whether its entry came with a restored or copied object, so that nothing vouches for it."""
    released: bool
    """Whether it is no longer put back, as after a skip. A refresh takes it out."""
    entry: str
    """The text of its entry in the record."""
    list_edit: ListEdit = ""
    """If set, `value` holds a policy's items, while `given` and `was` are whole lists."""
    from_team: bool = False
    """Whether a team's policy gave the value, before the platform's may have capped it."""
    source: ClassVar[str] = ""
    title: ClassVar[str] = ""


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


class Memory(msgspec.Struct, frozen=True):
    """What earlier requests set in one part of the stored object."""

    held: tuple[Remembered, ...] = ()
    """The values in the stored part that are not its author's."""
    put_back: tuple[Remembered, ...] = ()
    """Those that the result should have too."""
    carried: tuple[Remembered, ...] = ()
    """Those that the request has, and that are taken out of it to give the author's view."""
    withdrawn: tuple[Remembered, ...] = ()
    """Those that the author has asked us to take out, or to stop putting back."""
    released: tuple[Remembered, ...] = ()
    """Those that stay as the author's, but that a refresh would take out."""
    unknown: tuple[str, ...] = ()
    """The entries that only a later release can apply."""
    kueue_additions: Mapping[str, Any] | None = None
    stored_views: dict[str, Json] = {}
    """The author's view of each stored part, once `authors_view.as_stored` has worked it out."""


class Part(msgspec.Struct, frozen=True):
    """The object itself, its head or one worker group."""

    key: str
    """Names the part in the record: `object`, `head` or `worker:NAME`."""
    type: PartType
    group: str | None
    """The group's name."""
    pointer: str
    sent: Json
    authored: Json
    """As it was sent, without the values that we set earlier."""
    visible: Json
    """As `match` and `select` see it: the author's view, with the values of restored entries."""
    stored: Json | None = None
    memory: Memory | None = None
    """Set wherever `stored` is."""
    with_teams: Json | None = None
    """`visible` with the values of a team's policies, which the platform's limits see as well."""


class Write(msgspec.Struct, frozen=True, eq=False):
    """A rule that took effect, and its entry in the record."""

    rule: Rule
    entry: str
    was: Any = None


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
        findings = [msgspec.structs.replace(each, path=field) for each in findings]
    return Ban(part, rules, {rule.path: paths.get(merged, rule.path) for rule in rules}, findings)
