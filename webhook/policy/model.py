"""Compiled policies. Each body is flattened into settings: one value for one field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from webhook.documents.frozen import Frozen
from webhook.documents.paths import Path
from webhook.policy.matchers import Match, Select
from webhook.policy.requirements import Requirements

Rank = tuple[int, int, str, int]
"""Tier, priority, policy name and place in the policy. The highest wins. Only this package makes one."""

# A team's policy cannot leave its tier, whatever its priority.
_WEAKEST, _TEAM_ENFORCE, _PLATFORM, _TEAM_DEFAULTS, _STRONGEST = range(5)

Role = Literal["", "scheduler", "kueue", "tie", "seed"]

ListEdit = Literal["", "add", "remove"]

EVERY_CONTAINER = (("name", "*"),)


class PolicyId(NamedTuple):
    """A policy's name, and its namespace if it is a team's."""

    name: str
    namespace: str = ""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def is_teams(policy_name: str) -> bool:
    return "/" in policy_name


def rank(policy: PolicyId, priority: int, position: int, *, enforced: bool) -> Rank:
    """Rank a setting: a team's enforce is below the platform's, and its defaults are above the platform's."""
    team_tier = _TEAM_ENFORCE if enforced else _TEAM_DEFAULTS
    return team_tier if policy.namespace else _PLATFORM, priority, str(policy), position


def implied_rank(of: Rank) -> Rank:
    """Rank what follows from a setting below all that its policy states, and otherwise like the setting."""
    tier, priority, policy, position = of
    return tier, priority, policy, position - 2**32


def weakest_rank(policy_name: str) -> Rank:
    """Return a rank below that of any setting in any policy."""
    return _WEAKEST, 0, policy_name, 0


def strongest_rank(policy_name: str) -> Rank:
    """Return a rank above that of any setting in any policy."""
    return _STRONGEST, 0, policy_name, 0


class Setting(Frozen):
    """What one policy wants at one path of an object or a group.

    The value is plain JSON, a Template, a Bound, a Mirror or Absent.
    """

    def __init__(
        self,
        path: Path,
        value: Any,
        policy: str,
        rank: Rank,
        source: str = "",
        enforced: bool = False,
        skippable: bool = True,
        role: Role = "",
        title: str = "",
        origin: tuple[Path, str] | None = None,
        entry: str = "",
        was: Any = None,
        list_edit: ListEdit = "",
    ) -> None:
        self.path = path
        self.value = value
        self.policy = policy
        self.rank = rank
        self.source = source
        self.enforced = enforced
        self.skippable = skippable
        """Whether `raypolicy.io/skip` drops it, as its policy says."""
        self.role = role
        self.title = title
        """How a message names the setting, where its path would not lead an admin to the policy's field."""
        self.origin = origin
        """For one side of a label selector: the other side, and its value."""
        self.entry = entry
        """For a value that an earlier request injected: its entry in the record."""
        self.was = was
        """For such a value: the author's, which it overrode."""
        self.list_edit = list_edit
        """For a list that adds up: the value holds items to add or to remove, and is not the list itself."""

    @property
    def aspect(self) -> object:
        """Two settings for one field compete only if this is the same: each side has a bound of its own."""
        if isinstance(self.value, Bound):
            return self.value.upper, self.value.follows
        if self.list_edit:
            return self.rank
        return self.value.prefix if isinstance(self.value, Mirror) else None


@dataclass(frozen=True, slots=True)
class Bound:
    upper: bool
    limit: Any
    follows: bool = False
    """For the bound that a cap on a resource's limit puts on its request, where one is given."""


@dataclass(frozen=True, slots=True)
class Mirror:
    prefix: str
    target: str


@dataclass(frozen=True, slots=True)
class Override:
    """An enforced value that replaces the author's, but is not written where they have none."""

    value: Any


@dataclass(frozen=True, slots=True)
class Absent:
    """In place of a value: the field is removed, or every list item that the path finds."""


@dataclass(frozen=True, slots=True, eq=False)
class GroupEntry:
    select: Select
    exclude: tuple[Select, ...]
    settings: tuple[Setting, ...]
    autoscaler: tuple[Setting, ...] = ()
    """The cluster's settings that follow from those for every container, if the entry selects the head."""


@dataclass(frozen=True, slots=True, eq=False)
class Tie:
    """A `labelSelectors` entry. Its setting stands for the entry as a whole."""

    setting: Setting
    ray_label: str
    node_label: str
    sides: tuple[Path, Path]
    """Where the two labels are in a group."""
    values: Mapping[str, str] | None
    tolerations: tuple[Setting, ...]
    tolerations_by_value: Mapping[str, tuple[Setting, ...]]


@dataclass(frozen=True, slots=True, eq=False)
class Body:
    """A policy's `defaults` or its `enforce`."""

    settings: tuple[Setting, ...] = ()
    groups: tuple[GroupEntry, ...] = ()
    ties: tuple[Tie, ...] = ()
    scheduler: Mapping[str, Setting] = field(default_factory=dict)
    kueue: Mapping[str, Setting] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.settings or self.groups or self.ties or self.scheduler or self.kueue)


@dataclass(frozen=True, slots=True, eq=False)
class Policy:
    id: PolicyId
    name: str
    """The id as messages and the record spell it: NAME, or NAMESPACE/NAME for a team's policy."""
    kind: str
    file: str
    line: int
    priority: int
    audit: bool
    skippable: bool
    match: Match
    exclude: tuple[Match, ...]
    defaults: Body
    enforce: Body
    require: Requirements = field(default_factory=Requirements)
    warn: Requirements = field(default_factory=Requirements)
    description: str = ""
    contact: str = ""
    reads_user: bool = False
    """Whether a value has `${user}`."""
    cel_expressions: int = 0
    """How many CEL expressions it has, in conditions, rules and values."""
    load_error: str = ""
    """Set on the stand-in for a broken limit. It has only a match, and denies whatever that covers."""

    @property
    def about(self) -> dict[str, str]:
        """Its description and contact, where it has them."""
        return {key: text for key in ("description", "contact") if (text := getattr(self, key))}


@dataclass(frozen=True, slots=True, eq=False)
class PolicyException:
    """Exempts the objects that it matches from some policies."""

    name: str
    file: str
    line: int
    policies: tuple[str, ...]
    """Each is NAME, or NAMESPACE/NAME for a team's policy."""
    kind: str | None
    """None if it is for policies of every kind."""
    match: Match
    reason: str
    expires_at: float | None
    """In seconds since the epoch."""

    def in_force(self, now: float) -> bool:
        return self.expires_at is None or now < self.expires_at


@dataclass(frozen=True, slots=True)
class PolicySet:
    policies: tuple[Policy, ...]
    revision: str
    empty_files: list[str]
    exceptions: tuple[PolicyException, ...] = ()


@dataclass(frozen=True, slots=True, order=True)
class Problem:
    """An error or a warning about a policy file."""

    file: str
    line: int
    field: str
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(filter(None, (place, self.field, self.message)))
