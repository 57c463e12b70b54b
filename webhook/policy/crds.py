"""The CustomResourceDefinitions of the three kinds, from the same shapes that validation reads.

They describe fields and check none. The API server would refuse a wrong type in its own words, and would
silently drop an unknown field or a null, before raypolicy saw any of them.
"""

from webhook.documents import writer
from webhook.documents.paths import Json
from webhook.policy import exceptions, grammar, resources, validation
from webhook.policy.shapes import Shape

_GROUP, _, _VERSION = grammar.API_VERSION.partition("/")
_OPEN = {"x-kubernetes-preserve-unknown-fields": True}

_DESCRIPTIONS = {
    grammar.KIND: "The platform's policy for Ray workloads, in any namespace that has opted in.",
    grammar.TEAM_KIND: (
        "A team's policy for the Ray workloads of its own namespace. "
        "It can tighten the platform's limits, and never loosen them."
    ),
    exceptions.KIND: "Exempts objects from named policies.",
}
_SHORT_NAMES = {grammar.KIND: "raypol", grammar.TEAM_KIND: "nsraypol", exceptions.KIND: "raypolex"}

_COUNTS = {
    "matched": "Those that it applies to.",
    "violating": "Those that break its enforce or its require.",
    "stale": "Those that lack a value which it gives today, or keep one which it no longer gives.",
    "lagging": "Clusters that have its values while some of their running pods do not.",
    "audit": "Those that it would change or deny if it were not in Audit mode.",
    "warning": "Those that do not meet its warn.",
    "excepted": "Those that an exception exempts.",
}

# Removing a CRD deletes every policy of its kind, so no tool may do that along with the install.
_KEEP = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
    "kustomize.toolkit.fluxcd.io/substitute": "disabled",
}


def as_yaml() -> str:
    header = "# Written by `raypolicy schema --crds`. Do not edit.\n"
    return header + "".join(f"---\n{writer.to_yaml(_definition(kind))}" for kind in resources.PLURALS)


def _definition(kind: str) -> Json:
    plural = resources.PLURALS[kind]
    shapes = [exceptions.SHAPE] if kind == exceptions.KIND else list(map(grammar.policy, grammar.TARGETS))
    spec = _schema([each.fields["spec"] for each in shapes]) | {"description": "What it covers, and does."}
    schema = {"description": _DESCRIPTIONS[kind], "type": "object", **_OPEN}
    version = {
        "name": _VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": _columns(kind),
        "schema": {"openAPIV3Schema": schema | {"properties": {"spec": spec, "status": _status(kind)}}},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{_GROUP}",
            "labels": {"app.kubernetes.io/name": "raypolicy"},
            "annotations": _KEEP,
        },
        "spec": {
            "group": _GROUP,
            "scope": "Namespaced" if kind == grammar.TEAM_KIND else "Cluster",
            "names": {
                "kind": kind,
                "plural": plural,
                "singular": kind.lower(),
                "shortNames": [_SHORT_NAMES[kind]],
                "categories": ["raypolicy-all"],
            },
            "versions": [version],
        },
    }


def _schema(shapes: list[Shape], field: str = "") -> Json:
    """Describe a field that has these shapes, one for each kind of object that a policy can match."""
    described = next((each.description for each in shapes if each.description), "")
    description = f"{described} {_expected(shapes[0])}".strip()
    schema: Json = {"description": description} if description else {}
    schema |= {"nullable": True, **_OPEN}
    # KubeRay's and Kubernetes' own fields are many, and `kubectl explain` has them under their own kinds.
    if field == "spec" or shapes[0].title.startswith("V1"):
        return schema
    if shapes[0].type == "list":
        items = _schema([each.item for each in shapes if each.item])
        return schema | ({"items": items} if "properties" in items else {})
    fields: dict[str, list[Shape]] = {}
    for shape in shapes:
        for name, inner in shape.fields.items():
            if name not in shape.refused:
                fields.setdefault(name, []).append(inner)
    if not any(each[0].description for each in fields.values()):
        return schema
    return schema | {"properties": {name: _schema(each, name) for name, each in fields.items()}}


def _expected(shape: Shape) -> str:
    if shape.title.startswith("V1"):
        return f"A Kubernetes {shape.title.removeprefix('V1')}."
    if shape.enum:
        return f"One of {', '.join(filter(None, shape.enum))}."
    return f"{validation.type_name(shape).capitalize()}." if shape.type not in ("object", "any") else ""


def _status(kind: str) -> Json:
    text, number = {"type": "string"}, {"type": "integer", "format": "int64"}
    condition = dict.fromkeys(("type", "status", "reason", "message"), text) | {
        "observedGeneration": number,
        "lastTransitionTime": text | {"format": "date-time"},
    }
    counted = {key: _COUNTS[key] for key in (["excepted"] if kind == exceptions.KIND else _COUNTS)}
    counted["observedGeneration"] = "The generation that these counts are about."
    return {
        "description": "Written by raypolicy.",
        "type": "object",
        **_OPEN,
        "properties": {
            "observedGeneration": number | {"description": "The generation that the conditions are about."},
            "conditions": {
                "description": "Ready is true once every request that the policy matches gets it.",
                "type": "array",
                "items": {"type": "object", "properties": condition, "required": ["type", "status"]},
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": ["type"],
            },
            resources.COUNTS: {
                "description": "How many stored objects it concerns, in the namespaces that have opted in.",
                "type": "object",
                "properties": {key: number | {"description": about} for key, about in counted.items()},
            },
            resources.LAST_GOOD: text
            | {
                "description": "The last spec that loaded, as JSON. It is in force while the spec is invalid."
            },
        },
    }


def _columns(kind: str) -> list[Json]:
    ready = '.status.conditions[?(@.type=="Ready")]'
    if kind == exceptions.KIND:
        own, wide = {"Policies": ".spec.policies", "Expires": ".spec.expiresAt"}, {"Purpose": ".spec.reason"}
    else:
        own = {"Kind": ".spec.match.kind", "Mode": ".spec.mode", "Priority": ".spec.priority"}
        wide = {"Description": ".spec.description"}
    counted = ["excepted"] if kind == exceptions.KIND else ["matched", "violating", "stale", "audit"]
    usual = {"Ready": f"{ready}.status", "Reason": f"{ready}.reason", **own}
    return [
        *({"name": name, "type": "string", "jsonPath": path} for name, path in usual.items()),
        *(
            {"name": key.capitalize(), "type": "integer", "jsonPath": f".status.{resources.COUNTS}.{key}"}
            for key in counted
        ),
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        *(
            {"name": name, "type": "string", "jsonPath": path, "priority": 1}
            for name, path in (wide | {"Message": f"{ready}.message"}).items()
        ),
    ]
