"""What a guard is made of: a reason, the fields that it reads, and a test of their values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from webhook.documents.paths import Json, Path, Step
from webhook.workloads.namespaces import Namespace
from webhook.workloads.versions import Version

HEAD = "head"
WORKER = "worker"
GROUP = "group"
FACT = "fact"
STEP = "step"

# In a guard's paths, these stand for whichever container, and whichever key or item, a policy sets.
SOME_CONTAINER = "<container>"
SOME = "<item>"


@dataclass(frozen=True, slots=True)
class Field:
    where: str
    """HEAD, WORKER, GROUP for either, the object's kind, FACT or STEP."""
    path: Path
    blamed: bool = True

    @property
    def per_group(self) -> bool:
        return self.where in (WORKER, GROUP)

    def lies_in(self, part_type: str) -> bool:
        return self.where == part_type or (self.where == GROUP and part_type in (HEAD, WORKER))


WHICH = Field(STEP, (SOME,), blamed=False)
"""The key that SOME stands for."""


def given(field: Field) -> Field:
    """Mark a field that a guard reads, but that leaving out a policy's value there would not mend."""
    return replace(field, blamed=False)


def fact(name: str) -> Field:
    """One of the `Facts`, such as the Ray version, which stays the same whatever is left out."""
    return Field(FACT, (name,), blamed=False)


@dataclass(frozen=True, slots=True, eq=False)
class Guard:
    """A combination of values that breaks a valid object.

    `broken` is given the fields' values, None where unset, and is asked only if the first is set.
    """

    reason: str
    fields: tuple[Field, ...]
    broken: Callable[..., object] = lambda *values: all(value is not None for value in values)
    defaults_only: bool = False
    """Whether the result is valid, so that `enforce` may have it."""


class Facts(msgspec.Struct, frozen=True):
    """What a guard can read besides the object."""

    ray_version: Version | None
    namespace: Namespace
    parent_object: Json | None
    """The RayJob, RayService or RayCronJob, where the cluster is still inside it."""
    old_object: Json | None
    """The request's stored object, which may be that parent."""
    old_cluster: Json | None
    has_kueue: bool


def at(where: str, *start: Step) -> Callable[..., Field]:
    """Return a maker of fields below a path."""

    def field(*steps: Any) -> Field:
        return Field(where, (*start, *steps))

    return field
