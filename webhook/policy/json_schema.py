"""The JSON Schema of a policy file, from the same shapes that validation reads."""

from webhook.documents.paths import Json
from webhook.policy import absence, exceptions, grammar, shapes, validation
from webhook.policy.shapes import Shape

_SUBSTITUTION = {"type": "string", "pattern": r"\$\{"}
_COMPUTED = {
    "type": "object",
    "properties": {"cel": {"type": "string", "description": "CEL that gives this value."}},
    "required": ["cel"],
    "additionalProperties": False,
}
_ABSENT = {"$ref": "#/definitions/absent"}
_TYPES = {
    "quantity": ["string", "number"],
    "port": ["string", "integer"],
    "map": ["object"],
    "list": ["array"],
}


def json_schema() -> Json:
    """Return a schema for editors. `raypolicy validate` checks more, such as formats and one-ofs."""
    exporter = _Exporter()
    policy = exporter.schema(_policy_shape("RayCluster"), "literal")
    for kind in grammar.TARGETS:
        if kind != "RayCluster":
            wanted = _requiring(("spec", "match", "kind"), {"const": kind})
            policy = {"if": wanted, "then": exporter.schema(_policy_shape(kind), "literal"), "else": policy}
    no_namespace = {"properties": {"metadata": {"properties": {"namespace": False}}}}
    policy["allOf"] = [{"if": _requiring(("kind",), {"const": grammar.KIND}), "then": no_namespace}]
    is_exception = _requiring(("kind",), {"const": exceptions.KIND})
    policy = {"if": is_exception, "then": exporter.schema(exceptions.SHAPE, "literal"), "else": policy}
    items = {"type": "array", "items": {"$ref": "#/definitions/policy"}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": grammar.KIND,
        "if": _requiring(("kind",), {"const": "List"}),
        "then": {"properties": {"items": items}, "required": ["items"]},
        "else": {"$ref": "#/definitions/policy"},
        "definitions": {
            "policy": policy,
            "computed": _COMPUTED,
            "absent": _requiring((absence.KEY,), {"const": True}),
            **dict(sorted(exporter.definitions.items())),
        },
    }


def _policy_shape(kind: str) -> Shape:
    """Return one shape for the platform's policies and teams'. `kubectl apply -n` may give the namespace."""
    shape = grammar.policy(kind)
    return shapes.extended(
        shape,
        kind=shapes.required(shapes.one_of(grammar.KIND, grammar.TEAM_KIND)),
        metadata=shapes.extended(shape.fields["metadata"], namespace=shapes.STRING),
    )


def _requiring(keys: tuple[str, ...], schema: Json) -> Json:
    for key in reversed(keys):
        schema = {"type": "object", "properties": {key: schema}, "required": [key]}
    return schema


class _Exporter:
    def __init__(self) -> None:
        self.definitions: dict[str, Json] = {}

    def schema(self, shape: Shape, section: str) -> Json:
        section = shape.section or section
        if shape.title:
            inner = validation.within(shape, section)
            name = f"{shape.title}.{inner}"
            if name not in self.definitions:
                self.definitions[name] = self._own(shape, inner)
            schema: Json = {"allOf": [{"$ref": f"#/definitions/{name}"}]}
        else:
            schema = self._own(shape, section)
        if section == "enforce":
            schema = {"anyOf": [schema, _ABSENT]}
        if not shape.nullable:
            schema = schema | {"not": {"type": "null"}}
        return {"description": shape.description, **schema} if shape.description else schema

    def _own(self, shape: Shape, section: str) -> Json:
        # Null is the same as leaving a field out.
        schema: Json = {"type": [*_TYPES.get(shape.type, [shape.type]), "null"]}
        inner = validation.within(shape, section)
        if shape.item:
            if shape.type == "list":
                item = self.schema(shape.item, inner)
                return schema | {"items": {"anyOf": [item, _ABSENT]} if section != inner else item}
            return schema | {"additionalProperties": self.schema(shape.item, inner)}
        if shape.type != "object":
            return _scalar(schema, shape, section)
        fields = {name: field for name, field in shape.fields.items() if name not in shape.refused}
        schema["properties"] = {name: self.schema(field, inner) for name, field in fields.items()}
        schema["additionalProperties"] = False
        if required := [name for name, field in fields.items() if field.required]:
            schema["required"] = required
        return {"anyOf": [schema["properties"][shape.shorthand], schema]} if shape.shorthand else schema


def _scalar(schema: Json, shape: Shape, section: str) -> Json:
    if shape.quoted:
        schema = {"type": ["string", "null"]}
    if shape.enum:
        schema = {"enum": [*shape.enum, None]}
    if shape.minimum is not None and shape.minimum >= 0:
        schema["minimum"] = shape.minimum
    if section != "literal":
        substituted = [] if "string" in schema.get("type", ()) else [_SUBSTITUTION]
        schema = {"anyOf": [schema, *substituted, {"$ref": "#/definitions/computed"}]}
    if section == "enforce" and shape.type in validation.BOUNDED:
        bounds = {"properties": dict.fromkeys(validation.BOUNDS, schema), "additionalProperties": False}
        schema = {"anyOf": [schema, {"type": "object", **bounds}]}
    return schema
