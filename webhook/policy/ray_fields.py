"""The shapes of the two maps that reach `ray start`: a group's rayStartParams and its resources.

What only Ray's autoscaler, or only some releases of Ray, cannot take is left to the guards.
"""

import difflib
import functools
import re
from dataclasses import replace

from webhook.documents.paths import Path
from webhook.policy import shapes
from webhook.policy.shapes import Shape
from webhook.workloads import start_params

_NAME = re.compile(r"[a-z][a-z0-9-]*")
_OWN_PARAMETER = {
    "CPU": "num-cpus",
    "GPU": "num-gpus",
    "memory": "memory",
    "object_store_memory": "object-store-memory",
}
_UNPRIVILEGED = ("min-worker-port", "max-worker-port", "ray-client-server-port", "runtime-env-agent-port")


def _name_flaw(name: str) -> str | None:
    if name in start_params.NAMES:
        return None
    # A later Ray may have more parameters, so only a name that is nearly a known one counts as a typo.
    plain = name[:100].lower().lstrip("-").replace("_", "-")
    if meant := difflib.get_close_matches(plain, start_params.NAMES, n=1, cutoff=0.9):
        return f"`ray start` has no such parameter; did you mean {meant[0]}?"
    return None if _NAME.fullmatch(name) else "a parameter's name has lowercase letters, digits and hyphens"


def warning(path: Path) -> str | None:
    """Say so if a path names a start parameter that only a later Ray could have."""
    if len(path) != 2 or path[0] != "rayStartParams" or path[1] in start_params.NAMES:
        return None
    newest = ".".join(map(str, start_params.NEWEST_KNOWN))
    return f"up to Ray {newest}, `ray start` has no parameter {path[1]}, and exits on it"


def _value_flaw(name: str, written: str) -> str | None:
    if start_params.is_expanded(written) or not start_params.is_passed(name, written):
        return None
    value = start_params.as_received(written)
    if name == "resources":
        return _resources_flaw(value)
    if value is None:
        return "must be one word, because KubeRay puts it into a shell command; add a further pair of quotes"
    if name in start_params.FLAGS or name in start_params.BOOLEANS:
        return None if written.lower() in ("true", "false") else 'must be "true" or "false"'
    if choices := start_params.CHOICES.get(name):
        return None if value.lower() in choices else f"must be one of {', '.join(choices)}"
    if name in start_params.COUNTS:
        return _count_flaw(name, start_params.number(value))
    if name in start_params.PORTS:
        return _port_flaw(name, start_params.number(value))
    if name in start_params.NAMES and written.lower() == "true":
        return 'must be a value, because KubeRay takes "true" for a flag that has none'
    return _text_flaw(name, value)


def _resources_flaw(value: str | None) -> str | None:
    resources = start_params.json_map(value or "")
    if resources is None or not all(type(n) in (int, float) and n >= 0 for n in resources.values()):
        return (
            "must be a JSON map of amounts inside a further pair of quotes, for the shell: "
            """'"{\\"spot\\": 1}"'. The group's own resources field needs no quoting"""
        )
    for name, parameter in _OWN_PARAMETER.items():
        if name in resources:
            return f"must not hold {name}; use the start parameter {parameter}"
    return None


def _count_flaw(name: str, count: int | None) -> str | None:
    if count is None:
        unit = " of bytes, without a suffix such as Gi" if "memory" in name else ""
        return f"must be a whole number{unit}"
    if name == "object-store-memory" and count < start_params.SMALLEST_OBJECT_STORE:
        return f"must be at least {start_params.SMALLEST_OBJECT_STORE} bytes"
    return None


def _port_flaw(name: str, port: int | None) -> str | None:
    lowest = 1024 if name in _UNPRIVILEGED else 1
    chosen_at_random = port == 0 and name != "ray-client-server-port"
    if port is not None and (chosen_at_random or lowest <= port <= 65535):
        return None
    return f"must be a port from {lowest} to 65535"


def _text_flaw(name: str, value: str) -> str | None:
    if name == "temp-dir" and not value.startswith("/"):
        return "must be an absolute path"
    if name == "system-config" and start_params.json_map(value) is None:
        return "must be a JSON map inside a further pair of quotes, for the shell"
    if name == "system-reserved-cpu" and not re.fullmatch(r"[0-9]*\.?[0-9]+", value):
        return "must be a number of cores"
    ports = map(start_params.number, value.split(",")) if name == "worker-port-list" else ()
    if not all(port is not None and 1024 <= port <= 65535 for port in ports):
        return "must be ports from 1024 to 65535, with commas between them"
    return None


def _parameter(name: str) -> Shape:
    return replace(shapes.STRING, value_rule=functools.partial(_value_flaw, name))


def _resource_name_flaw(name: str) -> str | None:
    if name == "object_store_memory":
        return "Ray refuses this resource; use the start parameter object-store-memory"
    return "KubeRay cannot pass a name with a quote to `ray start`" if "'" in name else None


START_PARAMS = replace(shapes.mapped(shapes.STRING), key_rule=_name_flaw, item_at=_parameter)
GROUP_RESOURCES = replace(shapes.mapped(replace(shapes.QUANTITY, quoted=True)), key_rule=_resource_name_flaw)
