"""Values of the form `{cel: EXPRESSION}`.

Each is checked here and rewritten as a substitution, `${cel:…}`. Validation, merging and the record then
treat it like any other.
"""

from dataclasses import dataclass, field
from typing import Any

from webhook.policy import cel, conditions, references
from webhook.policy.shapes import Shape
from webhook.policy.validation import Flaw, Place

_SCALARS = ("string", "integer", "number", "boolean", "quantity", "port")
_CONTAINERS = frozenset(("containers", "initContainers", "rayContainer"))
_RESULTS = ("dyn", "string", "int", "uint", "double", "bool")

_MISPLACED = {
    "request": "request differs each time that the object is applied; use ${user} or namespaceObject",
    "group": "there is a group only under groups",
    "container": "there is a container only in a container's fields",
    "ray": "a Pod has no ray",
}


@dataclass
class Inliner:
    """Rewrites the computed values of one policy."""

    kind: str
    budget: cel.Budget
    audit: bool
    flaws: list[Flaw] = field(default_factory=list)
    count: int = 0

    def inlined(self, value: Any, shape: Shape, place: Place = (), section: str = "literal") -> Any:
        section = shape.section or section
        if isinstance(value, dict) and references.CEL in value and shape.type in _SCALARS:
            return self._reference(value, place, section)
        if isinstance(value, dict):
            bounded = shape if shape.type in _SCALARS else None
            return {
                key: self.inlined(inner, bounded or shape.at((key,)), (*place, key), section)
                for key, inner in value.items()
            }
        if isinstance(value, list):
            item = shape.at((0,))
            return [self.inlined(inner, item, (*place, index), section) for index, inner in enumerate(value)]
        if isinstance(value, str) and section != "literal" and references.has_cel(value):
            self.flaws.append((place, "write {cel: EXPRESSION} in place of the whole value"))
        return value

    def _reference(self, value: dict[str, Any], place: Place, section: str) -> Any:
        text = value[references.CEL]
        self.count += 1
        if section == "literal":
            self.flaws.append((place, "cel does not work in this field"))
        elif len(value) > 1 or not isinstance(text, str):
            self.flaws.append((place, "must be {cel: EXPRESSION} alone, with the expression in quotes"))
        elif flaw := self._flaw(text, place):
            self.flaws.append(((*place, references.CEL), flaw))
        else:
            return references.of_cel(text)
        return value

    def _flaw(self, text: str, place: Place) -> str | None:
        try:
            budget = self.budget.advisory if self.audit or place[1] == "warn" else self.budget
            expression = conditions.compile_expression(text, references.CEL_VARIABLES, budget, binding=True)
        except cel.CelError as error:
            return str(error)
        available = {*conditions.variables_of(self.kind)} - {"request"}
        if place[2:3] == ("groups",):
            available.add("group")
        if not _CONTAINERS.isdisjoint(place[2:-1]):
            available.add("container")
        for name in expression.variables:
            if name not in available:
                return _MISPLACED[name]
        if expression.result_type not in _RESULTS:
            return f"must give one string, number or boolean, not {expression.result_type}"
        return None
