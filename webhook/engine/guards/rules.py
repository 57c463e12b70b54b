"""What a guard is made of: a reason, the fields that it reads, and a test of their values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from webhook.documents.paths import Json, Path, Step
from webhook.engine.guards.facts import Facts

HEAD = "head"
WORKER = "worker"
GROUP = "group"
FACT = "fact"
STEP = "step"

# In a guard's paths, these stand for whichever container, and whichever key or item, a policy sets.
SOME_CONTAINER = "<container>"
SOME = "<item>"
# This stands for every container at once, so its guard runs once for a pod. Such a field reads as None.
ANY_CONTAINER = "<any container>"

Built = Callable[[], Json]


@dataclass(frozen=True, slots=True)
class Field:
    where: str
    """HEAD, WORKER, GROUP for either, the object's kind, FACT or STEP."""
    path: Path
    blamed: bool = True
    form: Literal["merged", "authored", "built", "unread"] = "merged"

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


def unread(field: Field) -> Field:
    """Mark a field whose removal calls for a guard, but that its test is not given. These go last."""
    return replace(field, blamed=False, form="unread")


def authored(field: Field) -> Field:
    """Read a field of the part at hand as its author wrote it."""
    return replace(field, blamed=False, form="authored")


def built(pod_spec: Field) -> Field:
    """Read a pod spec as a `Built`: a function that gives it with all that KubeRay adds."""
    return replace(pod_spec, blamed=False, form="built")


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
    for_keys: Callable[[Any], object] | None = None
    """Picks the keys for which SOME stands. It is asked when a plan is compiled, not in each request."""
    when: tuple[Field, ...] = ()
    """Fields of which one must be set for the fault to be possible. The default is the first field."""
    provided: Callable[[Facts], object] | None = None
    """What must be true of the facts. It is asked once for a cluster, not for each group."""

    def only_with(self, switch: Field) -> Guard:
        """Return the same guard for values that have no effect unless another field is true."""
        return replace(
            self,
            fields=(*self.fields, given(switch)),
            broken=lambda *each: each[-1] and self.broken(*each[:-1]),
        )


def at(where: str, *start: Step) -> Callable[..., Field]:
    """Return a maker of fields below a path."""

    def field(*steps: Any) -> Field:
        return Field(where, (*start, *steps))

    return field
