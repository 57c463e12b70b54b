"""Writes the CEL for "this update is an edit" from the table in `documents/unchanged.py`.

`scripts/render` runs this module and stores the result in the chart. CEL has no functions, recursion or
variables, so the generator recurses, and `[x].all(name, ...)` names a value. Lists are walked by literal
indexes, because comprehensions with two variables need Kubernetes 1.33.
"""

import textwrap

from webhook.documents import unchanged
from webhook.documents.unchanged import Fields, Items, Quantity, Shape
from webhook.registration import cel

# The API server refuses an update whose condition costs over 1,000,000 units, even while the webhook is up.
# These are upper bounds on what comparing each thing costs. Past the budget, templates must be equal.
_BUDGET = 900_000
_GROUP_COST = 800
_CONTAINER_COST = 1000
_QUANTITY_COST = 60
_ITEM_COST = 450  # A variable, mount, port, volume or toleration.

_MOST_WORKER_GROUPS = 500
_SHORT_LIST = 4

# The pattern keeps out exponents, since a large one would keep the API server busy.
_PLAIN_QUANTITY = "^[0-9]*[.]?[0-9]+([mkMGT]|[KMGT]i)?$"

_Constants = dict[str, str]
"""The name of each list that the expression starts by naming, by its CEL."""

_OBJECT = Fields(
    inner={
        "annotations": unchanged.ANNOTATIONS,
        "specs": Items(unchanged.SPEC, longest=3),
        "groups": Items(unchanged.GROUP, longest=2 + _MOST_WORKER_GROUPS),
    }
)

# The stored object and the new one, each brought into the form of _OBJECT whatever its kind.
_PAIR = """\
[oldObject, object].map(o, [o.spec.?jobTemplate.orValue(o.spec)].map(own,
  [own.?rayClusterSpec.orValue(own.?rayClusterConfig.orValue(own))].map(cluster, dyn({
    'annotations': dyn(o.metadata.?annotations.orValue({})),
    'labels': dyn(o.metadata.?labels.orValue({})),
    'owners': dyn(o.metadata.?ownerReferences.orValue([])),
    'specs': dyn([o.spec, own, cluster]),
    'groups': dyn(
      [cluster.?headGroupSpec.orValue(null), dyn({'template': own.?submitterPodTemplate.orValue(null)})]
      + [cluster.?workerGroupSpecs.orValue([])].map(g, type(g) == list ? g : [g])[0])
  }))[0])[0])"""

# Only lists of equal size are walked, so the stored object, which is valid, bounds the cost.
_AFFORDABLE = f"""\
size(pair[0].groups) * {_GROUP_COST} <= {_BUDGET}
&& pair[0].groups.map(g, g.?template.?spec.orValue({{}})).map(pod,
  {_GROUP_COST} + {_ITEM_COST} * size(pod.?volumes.orValue([]) + pod.?tolerations.orValue([]))
  + (pod.?containers.orValue([]) + pod.?initContainers.orValue([])).map(c, {_CONTAINER_COST}
    + {_QUANTITY_COST} * (size(c.?resources.?limits.orValue({{}}))
      + size(c.?resources.?requests.orValue({{}})))
    + {_ITEM_COST} * size(c.?env.orValue([]) + c.?volumeMounts.orValue([]) + c.?ports.orValue([]))).sum()
).sum() <= {_BUDGET}"""


def expression() -> str:
    """Return the condition that holds for a CREATE, and for an update that `only_scaled` would not pass."""
    constants: _Constants = {}
    alike = _alike("a0", "b0", _OBJECT, 0, constants)
    # The type checker copies all that it has learnt at every step, so long lists cost least at the start.
    named = "".join(f"[{text}].all({name},\n" for text, name in constants.items())
    return (
        f"oldObject == null || !has(object.spec) || !has(oldObject.spec) ||\n!{named}"
        f"[{_indented(_PAIR)}\n].all(pair, [{_indented(_AFFORDABLE)}\n].all(affordable,"
        f"{_indented(_with_names('pair[0]', 'pair[1]', 0, alike))}))" + ")" * len(constants)
    )


def _alike(a: str, b: str, shape: Shape, depth: int, constants: _Constants) -> str:
    """Write what `unchanged.alike` computes, for two variables that are known not to be equal."""
    if isinstance(shape, Quantity):
        return (
            f"[{a}, {b}].all(q, type(q) == int || type(q) == string && q.matches('{_PLAIN_QUANTITY}'))\n"
            f"&& quantity(string({a})).compareTo(quantity(string({b}))) == 0"
        )
    if isinstance(shape, Items):
        return _items_alike(a, b, shape, depth, constants)
    return ("affordable && " if shape.costly else "") + _fields_alike(a, b, shape, depth, constants)


def _items_alike(a: str, b: str, shape: Items, depth: int, constants: _Constants) -> str:
    i, size = f"i{depth}", f"size({a})"
    indexes = _constant(cel.literal(list(range(shape.longest))), constants)
    if shape.longest > _SHORT_LIST:
        short = _constant(cel.literal(list(range(_SHORT_LIST))), constants)
        indexes = f"({size} <= {_SHORT_LIST} ? {short} : {indexes})"
    item = _alike(f"a{depth + 1}", f"b{depth + 1}", shape.item, depth + 1, constants)
    return (
        f"type({a}) == list && type({b}) == list && {size} == size({b}) && {size} <= {shape.longest}\n"
        f"&& {indexes}.all({i}, {i} >= {size} || {a}[{i}] == {b}[{i}] ||"
        f" {_with_names(f'{a}[{i}]', f'{b}[{i}]', depth + 1, item)})"
    )


def _fields_alike(a: str, b: str, shape: Fields, depth: int, constants: _Constants) -> str:
    k = f"k{depth}"
    ignored = f"{k} in {_constant(cel.literal(shape.ignored), constants)} || " if shape.ignored else ""
    cases = [
        ("" if keys == ["*"] else f"{k} in {cel.literal(keys)} && ")
        + _alike(f"a{depth + 1}", f"b{depth + 1}", inner, depth + 1, constants)
        for keys, inner in _by_shape(shape)
    ]
    inner_alike = _with_names(f"{a}[{k}]", f"{b}[{k}]", depth + 1, "\n|| ".join(cases))
    absent = _absent_values(k, shape, constants)
    return (
        f"type({a}) == map && type({b}) == map\n"
        f"&& {b}.all({k}, {k} in {a} || {ignored}{b}[{k}] in {absent})\n"
        f"&& {a}.all({k}, {k} in {b} && {a}[{k}] == {b}[{k}] || {ignored}"
        f"(!({k} in {b}) ? {a}[{k}] in {absent} : {inner_alike if cases else 'false'}))"
    )


def _absent_values(k: str, shape: Fields, constants: _Constants) -> str:
    """Write the list of values with which the key `k` may be on one side only."""
    by_values: dict[str, list[str]] = {}
    for key in shape.optional:
        candidates: list[object] = [[], {}, "", False, 0, unchanged.FILLED.get(key)]
        values = [each for each in candidates if each is not None and unchanged.means_nothing(key, each)]
        by_values.setdefault(", ".join(f"dyn({cel.literal(each)})" for each in values), []).append(key)
    cases = "".join(
        f"{k} in {_constant(cel.literal(keys), constants)} ? {_constant(f'[{values}]', constants)} : "
        for values, keys in by_values.items()
    )
    return f"({cases}{_constant('[dyn([])]', constants)})"


def _with_names(one: str, other: str, depth: int, test: str) -> str:
    return f"[{one}].all(a{depth}, [{other}].all(b{depth},{_indented(test)}))"


def _constant(text: str, constants: _Constants) -> str:
    return constants.setdefault(text, f"c{len(constants)}")


def _by_shape(shape: Fields) -> list[tuple[list[str], Shape]]:
    """Put the keys that share a shape together, so that its CEL is written once."""
    groups: dict[int, tuple[list[str], Shape]] = {}
    for key, inner in shape.inner.items():
        groups.setdefault(id(inner), ([], inner))[0].append(key)
    return list(groups.values())


def _indented(text: str) -> str:
    return "\n" + textwrap.indent(text, "  ")


if __name__ == "__main__":
    print(expression())
