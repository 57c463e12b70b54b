"""Prints webhook/policy/kubernetes_models.json, the fields of the Kubernetes types that a policy can set.

Reading them from the `kubernetes` package at start-up would more than double the time of `raypolicy apply`.
"""

import json
import re
from typing import Any

from kubernetes.aio import client

ROOTS = ("V1PodTemplateSpec", "V1Service", "V1NetworkPolicySpec")


def table() -> dict[str, Any]:
    """Return each model's fields with their types, and its required fields, by the model's name."""
    models: dict[str, Any] = {}
    pending = list(ROOTS)
    while pending:
        if (name := pending.pop()) in models:
            continue
        model = getattr(client, name)
        fields = {model.attribute_map[key]: type_name for key, type_name in model.openapi_types.items()}
        required = [
            field.serialization_alias or key
            for key, field in model.model_fields.items()
            if field.is_required()
        ]
        models[name] = {"fields": fields, "required": required}
        pending += re.findall(r"\w*V1\w+", " ".join(fields.values()))
    return dict(sorted(models.items()))


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(model)}" for name, model in table().items())
    print("{\n" + ",\n".join(lines) + "\n}")
