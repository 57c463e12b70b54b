"""Random policies, and random edits by an author.

Both draw on the same few fields and values, so that an author often writes just what a policy would.
"""

import itertools
from dataclasses import dataclass

from hypothesis import strategies as st

from tests import builders
from tests.updates import fields

POD = ("template", "spec")
RAY_ZONE, NODE_ZONE = ("labels", "zone"), (*POD, "nodeSelector", "k8s/zone")
TEAM = ("metadata", "labels", "team")
KUEUE_QUEUE = ("metadata", "labels", "kueue.x-k8s.io/queue-name")
SKIP = ("metadata", "annotations", "raypolicy.io/skip")
LIMIT, REQUEST = (("resources", side, "ephemeral-storage") for side in ("limits", "requests"))
POLICY_NAMES = ("first", "second", "third")


def _items(path, identity, *items):
    return [((*path, (identity, item[identity])), item) for item in items]


def _each(path, *values):
    return [(path, value) for value in values]


CLUSTER_VALUES = [
    *_each(TEAM, "t1", "t2"),
    *_each(("metadata", "annotations", "note"), "n1", "n2"),
    *_each(("spec", "enableInTreeAutoscaling"), True, False),
    *_each(("spec", "autoscalerOptions", "idleTimeoutSeconds"), 30, 300),
    *_each(("spec", "autoscalerOptions", "version"), "v2"),
    *_each(("spec", "authOptions", "mode"), "token", "disabled"),
]
GROUP_VALUES = [
    *_each(RAY_ZONE, "z1", "z2"),
    *_each(NODE_ZONE, "z1", "z2"),
    *_each((*POD, "nodeSelector", "pool"), "p1", "p2"),
    *_each((*POD, "restartPolicy"), "Never", "OnFailure"),
    *_each(("rayStartParams", "num-cpus"), "1"),
    *_each(("resources", "custom"), "1"),
    *_each(("template", "metadata", "labels", "cost"), "t1", "t2"),
    *_items((*POD, "tolerations"), "key", {"key": "z", "operator": "Exists"}, {"key": "y", "value": "own"}),
    *_items(
        (*POD, "dnsConfig", "options"),
        "name",
        *({"name": "ndots", "value": n} for n in "12"),
        {"name": "edns0"},
    ),
    *_items(
        (*POD, "volumes"),
        "name",
        {"name": "data", "emptyDir": {}},
        {"name": "data", "emptyDir": {"medium": "Memory"}},
        {"name": "data", "persistentVolumeClaim": {"claimName": "checkpoints"}},
    ),
]
WORKER_VALUES = [*_each(("maxReplicas",), 2, 8, 500), *_each(("idleTimeoutSeconds",), 30, 300)]
CONTAINER_VALUES = [
    *_items(("env",), "name", {"name": "A", "value": "1"}, {"name": "A", "value": "2"}, {"name": "B"}),
    *_items(("volumeMounts",), "mountPath", {"name": "data", "mountPath": "/data"}),
    *_each(LIMIT, "1024Mi", "2Gi"),
    *_each(REQUEST, "1Gi", "2048Mi"),
]


@dataclass(frozen=True)
class Clause:
    """One thing that a policy says, and the fields that it may override if it is enforced."""

    body: dict
    overrides: tuple = ()

    def __repr__(self):
        return repr(self.body)


def _nested(path, value):
    body = {}
    fields.put(body, path, value)
    return body


def _for_groups(path, value, *overrides):
    return Clause({"groups": [_nested(path, value)]}, (path, *overrides))


def _for_containers(path, value, *overrides):
    body = _nested(path, value)
    named = ({"name": "*"}, {"name": "log"}, {"name": "log", "image": builders.IMAGE})
    entries = [{"rayContainer": body}, *(_nested((*POD, "containers"), [each | body]) for each in named)]
    return [Clause({"groups": [entry]}, (path, ("image",), *overrides)) for entry in entries]


def _tie(**more):
    entry = {"rayLabel": "zone", "nodeLabel": "k8s/zone"} | more
    return Clause({"labelSelectors": [entry]}, (RAY_ZONE, NODE_ZONE, (*POD, "tolerations", ("key", "z"))))


_SCHEDULER_KEYS = (
    *("volcano.sh/queue-name", "scheduling.volcano.sh/queue-name", "volcano.sh/task-spec"),
    *("scheduling.k8s.io/group-name", "kai.scheduler/queue"),
    *(f"yunikorn.apache.org/{key}" for key in ("queue", "app-id", "task-group-name", "task-groups")),
)
_SCHEDULER_FIELDS = (
    (*POD, "schedulerName"),
    *itertools.product(["metadata"], ["labels", "annotations"], _SCHEDULER_KEYS),
    *itertools.product(["template"], ["metadata"], ["labels", "annotations"], _SCHEDULER_KEYS),
)


def is_schedulers(path):
    return fields.field_of(path) in _SCHEDULER_FIELDS


_DERIVED = [
    _tie(),
    _tie(tolerations=[{"key": "z", "operator": "Exists"}]),
    _tie(values={"z1": "z2", "z2": "z1"}),
    *(
        _for_groups(("template", "metadata", "labels", "cost"), text)
        for text in ("${labels:team}", "${labels:team|t1}", "${group}", "${namespaceLabels:team}")
    ),
    Clause(_nested(("metadata", "annotations", "note"), "${name}"), (("metadata", "annotations", "note"),)),
    *(
        Clause({"scheduler": {"name": name, "queue": queue}}, _SCHEDULER_FIELDS)
        for name, queue in (
            ("volcano", "q1"),
            ("volcano", "${labels:team|q2}"),
            ("yunikorn", "q1"),
            ("kai-scheduler", "q1"),
        )
    ),
    Clause({"kueue": {"queue": "q1"}}, (KUEUE_QUEUE,)),
]
_OVERRIDING = [
    _for_groups(("maxReplicas",), {"atMost": 4}),
    _for_groups(("maxReplicas",), {"atMost": 100}),
    _for_groups(("minReplicas",), {"atLeast": 2}),
    _for_groups((*POD, "nodeSelector", "pool"), {"absent": True}),
    _for_groups((*POD, "dnsConfig", "options", ("name", "ndots")), {"name": "ndots", "absent": True}),
    _for_groups((*POD, "tolerations", ("key", "y")), {"key": "y", "absent": True}),
    *_for_containers(LIMIT, {"atMost": "1Gi"}, REQUEST),
    *(
        Clause({"imageMirrors": {"rayproject/": f"{host}/ray/"}}, (("image",),))
        for host in ("m1.io", "m2.io")
    ),
]
_CLAUSES = st.one_of(
    st.sampled_from([_for_groups(path, value) for path, value in GROUP_VALUES + WORKER_VALUES]),
    st.sampled_from([Clause(_nested(path, value), (path,)) for path, value in CLUSTER_VALUES]),
    st.sampled_from([each for pair in CONTAINER_VALUES for each in _for_containers(*pair, REQUEST)]),
    st.sampled_from(_DERIVED),
    st.sampled_from([*_DERIVED[:5], Clause(_nested(TEAM, "t2"), (TEAM,))]),
)
_SELECTS = [{}, {}, {"role": "worker"}, {"names": ["a"]}, {"autoscaling": True}, {"nodeLabels": ["pool"]}]
_MATCHES = [{}, {}, {"selector": {"matchLabels": {"team": "t1"}}}]


@dataclass(frozen=True)
class Policy:
    section: str
    clauses: list
    select: dict
    match: dict

    def document(self, name):
        body = {}
        for clause in self.clauses:
            entries = [entry | {"select": self.select} for entry in clause.body.get("groups", ())]
            body = builders.merged(body, clause.body | {"groups": body.get("groups", []) + entries})
        return builders.policy({"match": self.match, self.section: body}, name)


def _policies(section, clauses, most):
    return st.builds(
        Policy,
        st.just(section),
        st.lists(clauses, min_size=most // 2, max_size=most),
        st.sampled_from(_SELECTS),
        st.sampled_from(_MATCHES),
    )


POLICIES = st.lists(
    _policies("defaults", _CLAUSES, 6) | _policies("enforce", _CLAUSES | st.sampled_from(_OVERRIDING), 2),
    min_size=1,
    max_size=len(POLICY_NAMES),
)

HEAD = ("spec", "headGroupSpec")
WORKERS = [("spec", "workerGroupSpecs", ("groupName", name)) for name in "abc"]


def _group_in(document, group):
    if group == HEAD:
        return builders.head(document)
    return next((each for each in document["spec"]["workerGroupSpecs"] if group[-1] in each.items()), None)


@dataclass(frozen=True)
class Write:
    group: tuple
    path: tuple
    value: object

    def __call__(self, document):
        if not self.group or _group_in(document, self.group):
            fields.put(document, (*self.group, *self.path), self.value)


@dataclass(frozen=True)
class Delete:
    group: tuple
    path: tuple

    def __call__(self, document):
        fields.drop(document, (*self.group, *self.path))


@dataclass(frozen=True)
class MoveZone:
    """Says the zone on the other side of the label selector."""

    group: tuple

    def __call__(self, document):
        held = fields.values(document)
        for source, target in ((RAY_ZONE, NODE_ZONE), (NODE_ZONE, RAY_ZONE)):
            if zone := held.get((*self.group, *source)):
                fields.put(document, (*self.group, *target), zone)
                fields.drop(document, (*self.group, *source))
                return


@dataclass(frozen=True)
class ReverseContainers:
    group: tuple

    def __call__(self, document):
        if group := _group_in(document, self.group):
            builders.pod_spec(group)["containers"].reverse()


@dataclass(frozen=True)
class ToggleSidecar:
    group: tuple

    def __call__(self, document):
        if group := _group_in(document, self.group):
            containers = builders.pod_spec(group)["containers"]
            others = [each for each in containers if each["name"] != "log"]
            containers[:] = others if others != containers else [*others, builders.container("log")]


@dataclass(frozen=True)
class ToggleGroup:
    group: tuple

    def __call__(self, document):
        groups = document["spec"]["workerGroupSpecs"]
        if (group := _group_in(document, self.group)) is None:
            groups.insert(0, builders.group(self.group[-1][1]))
        elif len(groups) > 1:
            groups.remove(group)


def _edits_of(groups, pairs):
    writes = [Write(group, path, value) for group in groups for path, value in pairs]
    deletes = [Delete(group, path) for group in groups for path in dict(pairs)]
    return st.sampled_from(writes + deletes)


_GROUPS = [*WORKERS[:2], HEAD]
_IN_CONTAINERS = [
    ((*POD, "containers", ("name", name), *path), value)
    for name in ("ray", "log")
    for path, value in [*CONTAINER_VALUES, (("imagePullPolicy",), "Always")]
]
EDITS = st.one_of(
    # The sources of derived values.
    _edits_of([()], _each(TEAM, "t1", "t2")),
    _edits_of([WORKERS[0], HEAD], [*_each(RAY_ZONE, "z1", "z2"), *_each(NODE_ZONE, "z1", "z2")]),
    _edits_of(_GROUPS, GROUP_VALUES),
    _edits_of(WORKERS[:2], [*WORKER_VALUES, (("minReplicas",), 1)]),
    _edits_of(_GROUPS, _IN_CONTAINERS),
    _edits_of([()], [*CLUSTER_VALUES, *_each(SKIP, "*", POLICY_NAMES[0])]),
    st.sampled_from(
        [edit(group) for edit in (MoveZone, ReverseContainers, ToggleSidecar) for group in _GROUPS]
        + [ToggleGroup(group) for group in WORKERS]
    ),
)
