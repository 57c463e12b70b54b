"""Random values for any field of the grammar. Most are right, and the rest are near misses."""

from random import Random

from webhook.policy import validation
from webhook.workloads import start_params

# The pools are small, so that an author's value and a policy's often meet.
NAMES = ["a", "b", "side", "ray", "metrics", "shared-mem", "ray-logs"]
PATHS = ["/a", "/a/", "/b", "a", "a/b", "../a", "/a/../b", "..a", "/dev/shm", "/tmp/ray"]
TEXTS = [*NAMES[:3], *PATHS[:8], "A_b", "a.b", "a b", "-a", "example.com/a", "a=b", "1", "true", "x" * 64]
PORTS = [80, 8080, 6379, 8265, 9000, 0, 70000]
NUMBERS = [0, 1, 2, 3, 30, 100, 420, 644, 3600, -1]
AMOUNTS = ["0", "100m", "500m", "1", 1, "2", "1.5", "3", "1Mi", "64Mi", "1Gi", "2Gi", "4Gi", "-1", "1 Gi"]
RESOURCES = ["cpu", "memory"] * 4 + [
    "nvidia.com/gpu",
    "hugepages-2Mi",
    "ephemeral-storage",
    "gpu",
    "storage",
    "requests.a.io/b",
]
ADDRESSES = ["192.0.2.1", "192.0.2.2", "2001:db8::1", "192.0.2.300", "a.b"]
RANGES = ["192.0.2.0/24", "192.0.2.0/28", "2001:db8::/32", "192.0.2.1"]
VARIABLES = [
    "A",
    "a.b",
    "a=b",
    "RAY_enable_autoscaler_v2",
    "RAY_USE_TLS",
    "REDIS_PASSWORD",
    "RAY_REDIS_ADDRESS",
    "RAY_gcs_storage",
]
PARAMETERS = [
    "0",
    "1",
    "2",
    "0.5",
    "8080",
    "9000",
    "12000",
    "100000000",
    "2Gi",
    "true",
    "false",
    "/a",
    "a b",
    "auto",
    "$N",
]
CUSTOM = ['"{\\"a\\": 1}"', """'{"a": 1}'""", """'{"a": 0.5}'""", '{"a": 1}', """'{"GPU": 1}'""", "'[1]'"]

# By a field's name, or by its parent's name and its own.
BY_FIELD = {
    **dict.fromkeys(("containerPort", "hostPort", "endPort"), PORTS),
    **dict.fromkeys(("port", "targetPort"), (*PORTS, "metrics", "a", "A_b")),
    **dict.fromkeys(("mountPath", "devicePath", "path", "subPath", "subPathExpr", "localhostProfile"), PATHS),
    **dict.fromkeys(("ip", "nameservers", "externalIPs"), ADDRESSES),
    # The control plane has no IPv6.
    "ipFamilies": ["IPv4", "Other"],
    "ipFamilyPolicy": ["SingleStack", "PreferDualStack"],
    "clusterIP": ["None", "a"],
    **dict.fromkeys(("cidr", "except", "loadBalancerSourceRanges"), RANGES),
    **dict.fromkeys(("runAsUser", "runAsGroup"), (0, 1000, -1)),
    "name": [*NAMES, "A_b"],
    "env.name": VARIABLES,
    "env.value": ["1", "true", "a"],
    "sysctls.name": ["net.core.somaxconn", "kernel.shm_rmid_forced", "kernel/sem", "vm.swappiness", "A b"],
    "add": ["NET_ADMIN", "SYS_ADMIN", "CAP_SYS_ADMIN"],
    "fieldPath": ["metadata.name", "metadata.labels", "metadata.labels['a']", "metadata.labels['a b']", "spec.nodeName", "spec.nodename", "status.podIP"],
    "resource": ["limits.cpu", "requests.memory", "limits.hugepages-2Mi", "limits.nvidia.com/gpu", "cpu"],
    "matchFields.key": ["metadata.name", "a"],
    "kind": ["PersistentVolumeClaim", "VolumeSnapshot", "Managed", "Shared"],
    "apiVersion": ["v1", "v2"],
    "medium": ["Memory", "HugePages", "memory"],
    "diskURI": ["https://a", "/subscriptions/a", "a"],
    "iqn": ["iqn.2025-01.com.example:a", "a"],
    "priorityClassName": ["system-node-critical", "a", "A_b"],
    "rayVersion": ["2.56.0", "2.52.0", "2.40.0", "nightly"],
    "groupName": ["workers", "b"],
    "runtimeEnvYAML": ["pip: [a]", "[", "a"],
    "entrypointResources": ['{"a": 1}', "a"],
    "rayStartParams.resources": CUSTOM,
    "rayStartParams.system-config": ["'{}'", "a"],
    "rayStartParams.worker-port-list": ["9000,9001", "8080", "80"],
}  # fmt: skip
KEYS = {
    **dict.fromkeys(("limits", "requests"), RESOURCES),
    "resources": ["CPU", "cpu", "GPU", "memory", "TPU", "a", "object_store_memory"],
    "rayStartParams": [*sorted(start_params.NAMES), *["num-cpus", "memory", "num-gpus", "resources"] * 6, "num_cpus", "unheard-of"],
    "annotations": ["a", "a b", "ray.io/ft-enabled", "controller.kubernetes.io/pod-deletion-cost", "container.apparmor.security.beta.kubernetes.io/side"],
}  # fmt: skip
BY_TYPE = {
    "string": TEXTS,
    "integer": NUMBERS,
    "number": [0, 0.5, 1],
    "boolean": [True, True, False],
    "quantity": AMOUNTS,
    "port": PORTS,
}


class Draw(Random):
    """A source of values."""

    mistakes = 0.0
    """How often a value is drawn with no regard for its shape's rules."""


def fields(shape):
    return {name: field for name, field in shape.fields.items() if name not in shape.refused}


def routes(shape, route=()):
    """Yield the names that lead to each value that merges as one."""
    inner = shape.item if shape.type == "list" and not shape.whole else shape
    if inner.whole or inner.type == "map":
        yield route
    else:
        for name, field in fields(inner).items():
            yield from routes(field, (*route, name))


def along(random, shape, route, names=("", "")):
    """Return a fragment of an object that has a value at the end of a route."""
    if not route:
        return value(random, shape, names)
    if shape.type == "list":
        item = along(random, shape.item, route, names)
        if "image" not in shape.item.fields:
            return [value(random, shape.item, names) | item]
        own = {
            "name": random.choice(
                ["ray", "ray", "side", "*"] if names[1] == "containers" else ["first", "side"]
            )
        }
        return [own | ({} if own["name"] in ("ray", "*") else {"image": "a"}) | item]
    name = route[0]
    needed = {
        key: value(random, each, (names[1], key))
        for key, each in shape.fields.items()
        if each.required and key != "name"
    }
    return needed | {name: along(random, shape.fields[name], route[1:], (names[1], name))}


def value(random, shape, names):
    careless = random.random() < random.mistakes
    for _ in range(30):
        drawn = _draw(random, shape, names)
        if careless or not validation.Checker(lambda _: None).flaws(drawn, shape, (), "defaults"):
            break
    return drawn


def _draw(random, shape, names):
    parent, name = names
    if shape.type == "list":
        return [value(random, shape.item, names) for _ in range(random.choice([1, 1, 1, 2]))]
    if shape.type == "map":
        keys = random.sample(KEYS.get(name, ["a", "b", "example.com/a", "a b"]), random.choice([1, 1, 2]))
        return {key: value(random, shape.member(key), (name, key)) for key in keys}
    if shape.type == "object":
        known = fields(shape)
        optional = [key for key, field in known.items() if not field.required]
        chosen = random.sample(optional, min(len(optional), random.choice([0, 1, 1, 1, 2, 2, 3])))
        return {
            key: value(random, field, (name, key))
            for key, field in known.items()
            if field.required or key in chosen
        }
    if shape.enum and name not in BY_FIELD:
        return random.choice([*filter(None, shape.enum), "Other"])
    pool = BY_FIELD.get(f"{parent}.{name}") or (
        PARAMETERS if parent == "rayStartParams" else BY_FIELD.get(name, ())
    )
    kinds = {"string": (str,), "integer": (int,), "port": (str, int)}.get(shape.type, ())
    drawn = random.choice([each for each in pool if type(each) in kinds] or BY_TYPE[shape.type])
    return str(drawn) if shape.quoted else drawn


def merged(base, fragment, shape, *, overrides=True):
    """Merge a fragment into an object with no checks at all."""
    if base is None and shape.whole:
        return fragment
    if shape.whole:
        return fragment if overrides else base
    if shape.type != "list":
        base = base or {}
        return base | {
            key: merged(base.get(key), inner, shape.at((key,)), overrides=overrides)
            for key, inner in fragment.items()
        }
    items = list(base or ())
    for item in fragment:
        if item.get("name") == "*":
            items = [
                merged(each, item | {"name": each["name"]}, shape.item, overrides=overrides) for each in items
            ]
            continue
        same = [
            index
            for index, each in enumerate(items)
            if all(each.get(key) == item.get(key) for key in shape.identity)
        ]
        if same:
            items[same[-1]] = merged(items[same[-1]], item, shape.item, overrides=overrides)
        else:
            items.append(item)
    return items
