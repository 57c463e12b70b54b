"""Adds to a policy's grammar the fields that only the installed KubeRay CRDs have.

Our own shapes say more than a CRD does, so they stand wherever both know a field.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from webhook.documents.paths import EMPTY, Path
from webhook.policy import shapes
from webhook.policy.shapes import Shape
from webhook.workloads import clusters
from webhook.workloads.kinds import KINDS, RAY_APIS

NAMES = {kind: f"{kind.lower()}s.ray.io" for kind in RAY_APIS}
"""The name of each kind's CRD."""

_EMBEDDED = {kind.cluster_spec[1] for kind in KINDS.values() if kind.cluster_spec}
_HEAD: Path = ("spec", "headGroupSpec")
_WORKER: Path = ("spec", "workerGroupSpecs", 0)


class Schema(msgspec.Struct, rename="camel", frozen=True, omit_defaults=True, gc=False):
    """The part of an OpenAPI schema that shapes need. Descriptions, most of a CRD, are never decoded."""

    type: str = ""
    properties: dict[str, Schema] | None = None
    items: Schema | None = None
    additional_properties: Schema | bool = False
    required: tuple[str, ...] = ()
    enum: tuple[Any, ...] = ()
    pattern: str = ""
    minimum: float | None = None
    maximum: float | None = None
    int_or_string: bool = msgspec.field(default=False, name="x-kubernetes-int-or-string")
    list_keys: tuple[str, ...] = msgspec.field(default=(), name="x-kubernetes-list-map-keys")
    open: bool = msgspec.field(default=False, name="x-kubernetes-preserve-unknown-fields")

    def at(self, path: Path) -> Schema | None:
        schema: Schema | None = self
        for step in path:
            if schema is not None:
                schema = (schema.properties or EMPTY).get(step) if isinstance(step, str) else schema.items
        return schema


Crds = Mapping[str, Schema]
"""The schema of version v1 of each kind that is installed."""

NO_CRDS: Crds = EMPTY

Names = Mapping[str, "Names"] | None
"""A tree of field names, with lists looked through. None where any field is kept."""


class _Version(msgspec.Struct):
    name: str
    schema: dict[str, msgspec.Raw] = {}


class _Names(msgspec.Struct):
    kind: str


class _Spec(msgspec.Struct):
    group: str
    names: _Names
    versions: list[_Version]


class _Definition(msgspec.Struct):
    spec: _Spec


def read(definition: bytes) -> dict[str, Schema]:
    """Read a CRD in JSON. The result is empty unless it is KubeRay's. Raises msgspec.ValidationError."""
    spec = msgspec.json.decode(definition, type=_Definition).spec
    if spec.group == "ray.io" and spec.names.kind in NAMES:
        for version in spec.versions:
            if version.name == "v1" and "openAPIV3Schema" in version.schema:
                schema = msgspec.json.decode(version.schema["openAPIV3Schema"], type=Schema)
                own = (schema.at(("spec",)) or schema).properties or {}
                # Policies reach these through their own kinds, and each takes a megabyte.
                own |= {name: Schema(open=True) for name in _EMBEDDED if name in own}
                return {spec.names.kind: schema}
    return {}


def field_names(crds: Crds) -> dict[str, Names]:
    """Return the fields that each kind's CRD keeps, leaving out a CRD that keeps anything."""
    return {kind: names for kind, schema in crds.items() if (names := _names(schema)) is not None}


def _names(schema: Schema) -> Names:
    if schema.items:
        return _names(schema.items)
    if schema.open or schema.properties is None:
        return None
    return {name: _names(inner) for name, inner in schema.properties.items()}


def policy_shape(shape: Shape, kind: str, crds: Crds) -> Shape:
    """Return the shape of a policy for a kind, with that kind's newer fields."""
    if (schema := crds.get(kind)) is None:
        return shape
    spec = shape.fields["spec"]
    bodies = {section: _body(spec.fields[section], schema) for section in ("defaults", "enforce")}
    return shapes.extended(shape, spec=shapes.extended(spec, **bodies))


def only_role(field: str, crds: Crds) -> str | None:
    """Return head or worker if the installed CRD has a field in only that one of the two kinds of group."""
    schema = crds.get("RayCluster") or Schema()
    roles = [role for role, path in (("head", _HEAD), ("worker", _WORKER)) if schema.at((*path, field))]
    return roles[0] if len(roles) == 1 else None


def _body(body: Shape, schema: Schema) -> Shape:
    widened = {"spec": _widened(body.fields["spec"], schema.at(("spec",)))}
    if (groups := body.fields.get("groups")) and groups.item:
        entry = _widened(_widened(groups.item, schema.at(_HEAD)), schema.at(_WORKER))
        ray = _widened(entry.fields["rayContainer"], schema.at((*_WORKER, *clusters.RAY_CONTAINER)))
        widened["groups"] = replace(groups, item=shapes.extended(entry, rayContainer=ray))
    return shapes.extended(body, **widened)


def _widened(shape: Shape, schema: Schema | None) -> Shape:
    if schema is None:
        return shape
    if shape.type == "list" and shape.item:
        return replace(shape, item=_widened(shape.item, schema.items))
    if shape.enum and schema.enum:
        return replace(shape, enum=tuple(dict.fromkeys((*shape.enum, *map(str, schema.enum)))))
    if shape.type != "object" or not (properties := schema.properties):
        return shape

    def fields() -> shapes.Fields:
        known = {name: _widened(inner, properties.get(name)) for name, inner in shape.fields.items()}
        is_metadata = "name" in shape.refused and "labels" in known
        newer = () if is_metadata else (name for name in properties if name not in known)
        return known | {name: _shape(properties[name]) for name in newer}

    return replace(shape, define=fields, title="")


def _shape(schema: Schema) -> Shape:
    if schema.int_or_string:
        # A CRD tells a quantity from a port only by its pattern.
        return shapes.QUANTITY if "KMGTPE" in schema.pattern else Shape("port")
    match schema.type:
        case "string":
            return shapes.one_of(*map(str, schema.enum))
        case "boolean":
            return shapes.BOOLEAN
        case "integer" | "number":
            least, most = (None if each is None else int(each) for each in (schema.minimum, schema.maximum))
            return Shape("integer" if schema.type == "integer" else "number", minimum=least, maximum=most)
        case "array" if schema.items:
            return shapes.listed(replace(_shape(schema.items), atomic=True), *schema.list_keys)
        case "object" if isinstance(schema.additional_properties, Schema):
            return shapes.mapped(_shape(schema.additional_properties))
        case "object" if not schema.open:
            return Shape("object", define=lambda: _properties(schema))
    return shapes.ANY


def _properties(schema: Schema) -> shapes.Fields:
    return {
        name: replace(_shape(inner), required=name in schema.required)
        for name, inner in (schema.properties or EMPTY).items()
    }
