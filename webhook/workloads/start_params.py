"""How `ray start` and Ray's autoscaler read a group's rayStartParams.

KubeRay writes each parameter, unquoted, into a shell command as `--name=value`. It turns "true" into the
bare `--name` and drops "false". The autoscaler reads the same text from the RayCluster, without a shell.
"""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from webhook.workloads.versions import Version

NEWEST_KNOWN = (2, 61)
"""The newest release of Ray that these tables describe."""

FLAGS = frozenset(
    {
        *("head", "block", "no-redirect-output", "enable-object-reconstruction", "no-monitor"),
        *("ray-debugger-external", "disable-usage-stats", "enable-resource-isolation"),
    }
)
BOOLEANS = frozenset({"include-dashboard", "include-log-monitor"})
CHOICES = {"log-style": ("auto", "record", "pretty"), "log-color": ("auto", "false", "true")}
COUNTS = frozenset({"num-cpus", "num-gpus", "memory", "object-store-memory", "system-reserved-memory"})
PORTS = frozenset(
    {
        *("port", "object-manager-port", "node-manager-port", "ray-client-server-port", "dashboard-port"),
        *("dashboard-agent-listen-port", "dashboard-agent-grpc-port", "runtime-env-agent-port"),
        *("metrics-export-port", "min-worker-port", "max-worker-port"),
    }
)
HEAD_ONLY = ("head", "port", "redis-shard-ports", "include-dashboard", "system-config")
SMALLEST_OBJECT_STORE = 75 * 2**20

# A release that was seen to lack each parameter. All earlier ones lack it too.
_ADDED_AFTER = {
    **dict.fromkeys(("redis-username", "include-log-monitor"), (2, 30)),
    **dict.fromkeys(("enable-resource-isolation", "system-reserved-cpu", "system-reserved-memory"), (2, 44)),
    **dict.fromkeys(("cgroup-path", "labels-file", "object-spilling-directory"), (2, 44)),
    "proxy-server-url": (2, 52),
}
# The same for parameters that were dropped, which all later releases lack too.
_GONE_BY = {
    "redis-max-memory": (2, 44),
    **dict.fromkeys(("plasma-store-socket-name", "raylet-socket-name", "storage"), (2, 52)),
    **dict.fromkeys(("gcs-server-port", "dashboard-grpc-port"), (2, 52)),
}
NAMES = frozenset(
    {
        *(FLAGS | BOOLEANS | COUNTS | PORTS),
        *(*CHOICES, *HEAD_ONLY, *_ADDED_AFTER, *_GONE_BY),
        *("node-ip-address", "address", "node-name", "redis-password", "worker-port-list", "resources"),
        *("dashboard-host", "plasma-directory", "autoscaling-config", "temp-dir", "tracing-startup-hook"),
        "labels",
    }
)

# The ports that are open without a parameter, between Ray's defaults and KubeRay's.
_PORTS_OF_ANY_NODE = {"metrics-export-port": 8080, "dashboard-agent-listen-port": 52365}
_PORTS_OF_HEAD = {"port": 6379, "dashboard-port": 8265, "ray-client-server-port": 10001}
_WORKER_RANGE = {"min-worker-port": 10002, "max-worker-port": 19999}

_PLAIN = re.compile(r"[A-Za-z0-9_.,:/=+-]*")
_EXPANDED = re.compile(r"[$`]")


def is_expanded(value: str) -> bool:
    """Whether the kubelet or the shell fills part of a value in, so that only the pod knows it."""
    return _EXPANDED.search(value) is not None


def is_passed(name: str, value: str | None) -> bool:
    """Whether KubeRay hands a parameter to `ray start` at all."""
    return value is not None and (value.lower() != "false" or name in BOOLEANS or name == "log-color")


def as_received(value: str) -> str | None:
    """Return what is left of a value after the shell, or None if it is not one word of a command."""
    if _PLAIN.fullmatch(value):  # The lexer would take a quarter of a computed value's time.
        return value
    lexer = shlex.shlex(f"={value}", posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        word, *others = lexer
    except ValueError:
        return None
    return None if others or "\n" in value else word[1:]


def number(value: str | None) -> int | None:
    """Return the whole number that a value spells, or None."""
    return int(value) if value and len(value) < 20 and value.isascii() and value.isdigit() else None


def json_map(text: str) -> dict[str, Any] | None:
    """Return the JSON object that a text holds, or None."""
    try:
        parsed = json.loads(text)
    except ValueError, RecursionError:
        return None
    return parsed if isinstance(parsed, dict) else None


def autoscalers_resources(value: str) -> dict[str, Any] | None:
    """Read `resources` as the autoscaler does: without its first and last characters, or any backslash."""
    return json_map(value[1:-1].replace("\\", ""))


def depends_on_release(name: str) -> bool:
    """Whether any release of Ray is known to lack a parameter."""
    return name not in NAMES or name in _ADDED_AFTER or name in _GONE_BY


def is_unknown_to(name: str, ray: Version) -> bool:
    """Whether this release's `ray start` is known to lack a parameter."""
    release = ray[:2]
    if name not in NAMES:
        return release <= NEWEST_KNOWN
    return release <= _ADDED_AFTER.get(name, (0, 0)) or (name in _GONE_BY and release >= _GONE_BY[name])


def ports_clash(params: Mapping[str, str], *, is_head: bool) -> bool:
    """Whether two of a node's components would have the same port, or the workers' range is empty."""
    given = {name: number(params[name]) for name in PORTS.intersection(params)}
    ports = {**_WORKER_RANGE, **_PORTS_OF_ANY_NODE, **(_PORTS_OF_HEAD if is_head else {}), **given}
    lowest, highest = ports.pop("min-worker-port"), ports.pop("max-worker-port")
    # A port of zero is chosen at random.
    fixed = [port for port in ports.values() if port]
    if len(set(fixed)) < len(fixed):
        return True
    if "worker-port-list" in params:
        return not set(fixed).isdisjoint(map(number, params["worker-port-list"].split(",")))
    if lowest is None or not highest:
        return False
    return highest <= lowest or any(lowest <= port <= highest for port in fixed)
