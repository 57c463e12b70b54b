"""Random pairs of a policy and an object for it."""

import copy
import functools
import json
from dataclasses import dataclass, replace

from tests import builders
from tests.validity import values
from webhook.documents import paths
from webhook.policy import kuberay, shapes

# Each kind of part that a policy can write to: the kind of object, and the part's shape.
PARTS = {
    "group": ("RayCluster", kuberay.GROUP),
    "cluster": ("RayCluster", shapes.record(metadata=shapes.METADATA, spec=kuberay.CLUSTER_SPEC)),
    "job": ("RayJob", shapes.record(spec=kuberay.JOB_SPEC)),
    "pod": ("Pod", kuberay.POD_TEMPLATE),
}

# Fields that bear on one another. The author's values are mostly drawn from the policy's own theme.
THEMES = [
    {"hostNetwork", "hostPID", "hostIPC", "hostUsers", "shareProcessNamespace", "ports", "sysctls", "procMount", "dnsPolicy"},
    {"volumes", "volumeMounts", "volumeDevices", "privileged", "hostUsers", "plasma-directory"},
    {"limits", "requests", "claims", "resourceClaims", "rayStartParams", "enableInTreeAutoscaling"},
    {"restartPolicy", "resizePolicy", "version", "livenessProbe", "readinessProbe", "startupProbe", "preStop", "postStart", "terminationGracePeriodSeconds"},
    {"privileged", "allowPrivilegeEscalation", "add", "runAsUser", "runAsNonRoot", "appArmorProfile", "annotations"},
    {"os", "hostProcess", "runAsUserName", "seccompProfile", "runAsUser", "fsGroup", "hostNetwork", "limits"},
    {"nodeSelector", "nodeSelectorTerms", "nodeName", "schedulingGates", "topologySpreadConstraints"},
    {"rayStartParams", "resources", "enableInTreeAutoscaling"},
    {"gcsFaultToleranceOptions", "tlsOptions", "authOptions", "rayVersion", "env", "annotations"},
    {"version", "idleTimeoutSeconds", "priority", "minReplicas", "maxReplicas", "enableInTreeAutoscaling", "rayVersion"},
    {"headService", "serviceType", "ports"},
    {"submissionMode", "deletionStrategy", "shutdownAfterJobFinishes", "ttlSecondsAfterFinished", "backoffLimit"},
]  # fmt: skip


@dataclass(frozen=True)
class Value:
    part: str
    role: str | None
    fragment: dict

    def written_into(self, document, *, overrides=True):
        """Return an object with this value in it, whatever comes of that."""
        merge = functools.partial(values.merged, shape=PARTS[self.part][1], overrides=overrides)
        document = copy.deepcopy(document)
        if self.part != "group":
            return merge(document, self.fragment)
        spec = document["spec"]
        if self.role != "worker":
            spec["headGroupSpec"] = merge(spec["headGroupSpec"], self._without(kuberay.WORKER_ONLY))
        if self.role != "head":
            spec["workerGroupSpecs"] = [
                merge(each, self._without(kuberay.HEAD_ONLY)) for each in spec["workerGroupSpecs"]
            ]
        # The head and the workers must share no part, or a patch for one would change the other.
        return json.loads(json.dumps(document))

    def _without(self, fields):
        return {key: inner for key, inner in self.fragment.items() if key not in fields}

    def as_body(self):
        if self.part != "group":
            return self.fragment
        return {"groups": [self.fragment | ({"select": {"role": self.role}} if self.role else {})]}


@dataclass(frozen=True)
class Case:
    seed: int
    value: Value
    section: str
    policy: dict
    author: dict
    earlier: dict | None
    """What the author applied before, if the case is an update."""
    is_plain: bool
    """Whether the policy gives `value` itself, and not a bound at it or its removal."""


@functools.cache
def routes():
    """Every field that a policy can set, with its part."""
    return [(part, route) for part, (_, shape) in PARTS.items() for route in values.routes(shape)]


@functools.cache
def _routes_of(kind, theme=None):
    own = [each for each in routes() if PARTS[each[0]][0] == kind]
    return own if theme is None else [each for each in own if THEMES[theme].intersection(each[1])] or own


def _value(random, part, route, role):
    if route[0] in kuberay.HEAD_ONLY or route[0] in kuberay.WORKER_ONLY:
        role = "head" if route[0] in kuberay.HEAD_ONLY else "worker"
    return Value(part, role, values.along(random, PARTS[part][1], route))


def _base(random, kind):
    if kind == "Pod":
        return builders.pod({"containers": [builders.container()], "priority": None}, "{name: plain}")
    if kind == "RayJob":
        submitter = {"spec": {"restartPolicy": "Never", "containers": [builders.container()]}}
        return builders.job({"submitterPodTemplate": random.choice([None, submitter, submitter])})
    make = random.choice([builders.cluster, builders.autoscaled])
    image = {"image": "rayproject/ray:2.61.0"}
    return make(builders.group(ray=image, change="maxReplicas: 4"), head=builders.group(None, ray=image))


def _leaves(value, path=()):
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*path, step))
    else:
        yield path, value


def generate(seed, is_valid):
    """Even seeds go through every field in turn. Odd ones set a field against others of its theme.

    The author's object is valid by itself, or there would be nothing to learn.
    """
    random = values.Draw(seed)
    if seed % 2 == 0:
        part, route = routes()[seed // 2 % len(routes())]
        theme = random.choice(
            [index for index, each in enumerate(THEMES) if each.intersection(route)] or [None]
        )
        count = random.choice([0, 1, 2])
    else:
        theme, count = random.randrange(len(THEMES)), random.choice([1, 2, 3])
        part, route = random.choice(_routes_of(random.choice(["RayCluster"] * 4 + ["RayJob", "Pod"]), theme))
    kind, role = PARTS[part][0], random.choice(["head", "worker", None])
    earlier = author = _base(random, kind)
    own = []
    for _ in range(count):
        drawn = _value(random, *random.choice(_routes_of(kind, theme)), role)
        if is_valid(edited := drawn.written_into(author)):
            earlier, author, own = author, edited, [*own, drawn]
    is_update = earlier is not author and kind != "Pod" and random.random() < 0.25

    random.mistakes = random.choice([0, 0, 0.3])
    value = _value(random, part, route, role)
    section = random.choice(["defaults", "defaults", "enforce"])
    fragment, is_plain, dice = value.fragment, True, random.random()
    leaves = [(path, leaf) for path, leaf in _leaves(fragment) if not _names_container(path)]
    if leaves and dice < 0.15:
        path, leaf = random.choice(leaves)
        fragment = paths.put(fragment, path, "${annotations:x}")
        text = str(leaf).lower() if isinstance(leaf, bool) else str(leaf)
        earlier, author = (paths.put(each, paths.annotation("x"), text) for each in (earlier, author))
    elif section == "enforce" and dice < 0.5:
        # What the author has is most worth bounding or removing.
        value = random.choice([value, *own])
        if (adjusted := _adjusted(random, value)) is not None:
            fragment, is_plain = adjusted, False
        else:
            fragment = value.fragment
    policy = builders.policy({"match": {"kind": kind}, section: replace(value, fragment=fragment).as_body()})
    return Case(seed, value, section, policy, author, earlier if is_update else None, is_plain)


def _names_container(path):
    return path[-1] == "name" and "containers" in str(path[-3]).lower()


def _adjusted(random, value):
    """Return a value's fragment with a bound or a removal in place of one of its parts."""
    shape, leaves = (
        PARTS[value.part][1],
        [path for path, _ in _leaves(value.fragment) if not _names_container(path)],
    )
    if not leaves:
        return None
    leaf = random.choice(leaves)
    path = next(leaf[:length] for length in range(1, len(leaf) + 1) if shape.at(leaf[:length]).whole)
    if shape.at(path).type in ("integer", "quantity") and random.random() < 0.7:
        bound = {random.choice(["atMost", "atLeast"]): values.value(random, shape.at(path), ("", path[-1]))}
        return paths.put(value.fragment, path, bound)
    if isinstance(path[-1], int):
        item = paths.get(value.fragment, path)
        identity = {key: item[key] for key in shape.at(path[:-1]).identity if key in item}
        return paths.put(value.fragment, path, identity | {"absent": True})
    return paths.put(value.fragment, path, {"absent": True})
