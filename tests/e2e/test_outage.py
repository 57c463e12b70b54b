"""The shipped registration while nothing answers it: which requests go ahead, and which need the webhook."""

import copy
import json
import random

import jsonpatch
import pytest

from testbed import api, processes, webhooks
from tests.e2e import objects
from webhook.documents import equality, paths, unchanged
from webhook.workloads import clusters

KINDS = ["RayCluster", "RayJob", "RayService", "RayCronJob"]
KUEUE = ("kueue-system", "kueue-controller-manager")
GROUP = "/workerGroupSpecs/1"
POD = f"{GROUP}/template/spec"
CONTAINER = f"{POD}/containers/0"
# The API server puts these back before admission, so the conditions never see them removed.
DEFAULTED = {"protocol", "backoffLimit", "ttlSecondsAfterFinished", "submissionMode"}


@pytest.fixture(scope="module")
def down(control_plane, tidy):
    """down(manifest) stores an object, and leaves it in a namespace whose webhook is down."""
    webhooks.register(control_plane, processes.free_port(), control_plane.ca_file)

    def store(manifest):
        name = manifest["metadata"]["namespace"] = control_plane.namespace(opted_in=False)
        stored = control_plane.api.create(manifest)
        control_plane.namespace(name)
        probe = objects.cluster(name, name="probe")
        processes.wait_for(lambda: is_blocked(control_plane.api.create, probe), "the namespace to opt in")
        return stored

    yield store
    webhooks.unregister(control_plane)


def is_blocked(send, manifest):
    """Whether the request needs the webhook. Any other refusal, a failed condition included, is raised."""
    try:
        send(manifest, dry_run=True)
    except api.Refused as error:
        if "failed calling webhook" not in error.message:
            raise
        return True
    return False


def edited(manifest, changes):
    """A copy with values set at pointers into the cluster's spec, or into metadata. None removes."""
    result = copy.deepcopy(manifest)
    for path, value in changes.items():
        root = result if path.startswith("/metadata") else objects.cluster_spec(result)
        operation = {"op": "remove"} if value is None else {"op": "add", "value": value}
        jsonpatch.apply_patch(root, [{**operation, "path": path}], in_place=True)
    return result


@pytest.fixture(scope="module", params=KINDS)
def stored(request, down):
    pod = {"automountServiceAccountToken": False, "hostNetwork": False, "nodeSelector": {"value": ""}}
    gpu = objects.group("gpu", template=objects.template(**pod, volumes=[{"name": "tmp", "emptyDir": {}}]))
    gpu["template"]["spec"]["containers"][0]["env"] = [
        {"name": "EMPTY", "value": ""},
        {"name": "OFF", "value": "0"},
    ]
    manifest = objects.cluster(None, ["cpu", gpu], autoscalerOptions={"idleTimeoutSeconds": 0})
    manifest["metadata"]["annotations"] = {"raypolicy.io/skip": "some"}
    return down(objects.as_kind(request.param, manifest))


GO_AHEAD = {
    "nothing": {},
    "replicas": {f"{GROUP}/replicas": 3},
    "workers to delete": {f"{GROUP}/replicas": 0, f"{GROUP}/scaleStrategy": {"workersToDelete": ["w"]}},
    "suspend": {"/suspend": True},
    "suspend a group": {f"{GROUP}/suspend": True},
    "finalizers": {"/metadata/finalizers": ["ray.io/cleanup"]},
    "last applied": {"/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration": "{}"},
    "zero values that Go omits": {f"{POD}/hostNetwork": None, f"{CONTAINER}/env/0/value": None},
    "an empty list": {f"{CONTAINER}/args": []},
}
NEED_THE_WEBHOOK = {
    "minReplicas": {f"{GROUP}/minReplicas": 0},
    "maxReplicas": {f"{GROUP}/maxReplicas": 9},
    "numOfHosts": {f"{GROUP}/numOfHosts": 2},
    "a label": {"/metadata/labels": {"team": "vision"}},
    "a label named like a scale field": {f"{GROUP}/labels": {"replicas": "3"}},
    "refresh": {"/metadata/annotations/raypolicy.io~1refresh": ""},
    "an annotation removed": {"/metadata/annotations/raypolicy.io~1skip": None},
    "an owner": {"/metadata/ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1"}]},
    "autoscaling": {"/enableInTreeAutoscaling": True},
    "autoscaling turned off in so many words": {"/enableInTreeAutoscaling": False},
    "a zero that is a pointer in Go": {"/autoscalerOptions/idleTimeoutSeconds": None},
    "a false that is a pointer in Go": {f"{POD}/automountServiceAccountToken": None},
    "an empty map that is a pointer in Go": {"/autoscalerOptions/resources": {}},
    "an empty volume source": {f"{POD}/volumes/0/emptyDir": None},
    "an empty node selector value": {f"{POD}/nodeSelector/value": None},
    "false becomes true": {f"{POD}/hostNetwork": True},
    "an env value": {f"{CONTAINER}/env/0/value": "1"},
    "an env value of 0 removed": {f"{CONTAINER}/env/1/value": None},
    "an image": {f"{CONTAINER}/image": "rayproject/ray:2.57.0"},
    "the head's image": {"/headGroupSpec/template/spec/containers/0/image": "rayproject/ray:2.57.0"},
    "another quantity": {f"{CONTAINER}/resources/limits/memory": "4G"},
    "a quantity with an exponent": {f"{CONTAINER}/resources/limits/cpu": "1e0"},
    "a new resource": {f"{CONTAINER}/resources/limits/nvidia.com~1gpu": 0},
    "a start parameter": {f"{GROUP}/rayStartParams": {"num-cpus": "0"}},
    "a sidecar": {f"{POD}/containers/-": {"name": "logs", "image": "busybox"}},
    "a group added": {"/workerGroupSpecs/-": objects.group("new")},
    "a group removed": {GROUP: None},
    "a group renamed": {f"{GROUP}/groupName": "other"},
    "all groups removed": {"/workerGroupSpecs": None},
}


@pytest.mark.parametrize("send", [copy.deepcopy, objects.through_go_types], ids=["kubectl", "operator"])
def test_only_scaling_suspending_and_finalizers_go_ahead(control_plane, stored, send):
    blocked = {
        name
        for name, changes in (GO_AHEAD | NEED_THE_WEBHOOK).items()
        if is_blocked(control_plane.api.replace, edited(send(stored), changes))
    }
    assert blocked == set(NEED_THE_WEBHOOK)


def every_place(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from every_place(inner, (*path, step))


def with_every_allowance(kind):
    """An object with a field for each part of the table in `unchanged`."""
    spec = costly_cluster(2, 1, 1, respelt=False)["spec"]
    pod = spec["workerGroupSpecs"][0]["template"]["spec"]
    pod.update(hostNetwork=False, hostUsers=False, nodeSelector={}, schedulerName="", overhead={"cpu": "0.5"})
    pod["tolerations"] = [{"key": "", "operator": "Exists", "value": "", "tolerationSeconds": 0}]
    pod["containers"][0].update(tty=False, args=[], ports=[{"containerPort": 80, "hostPort": 0, "name": ""}])
    pod["containers"][0]["env"] += [{"name": "OFF", "value": "0"}, {"name": "EMPTY", "value": ""}]
    pod["containers"][0]["env"][0]["valueFrom"]["resourceFieldRef"]["divisor"] = "0"
    spec["workerGroupSpecs"][0].update(labels={}, rayStartParams={}, suspend=False, scaleStrategy={})
    spec["headGroupSpec"]["template"]["metadata"] = {"labels": {}, "name": ""}
    spec["headGroupSpec"]["headService"] = {"metadata": {}, "spec": {"ports": [{"port": 1, "targetPort": 0}]}}
    spec.update(autoscalerOptions={"resources": {"limits": {"cpu": "0.5"}, "requests": {}}}, suspend=False)
    manifest = objects.as_kind(kind, {**objects.cluster(None), "spec": spec})
    manifest["metadata"].update(labels={"team": "a"}, annotations={"note": "a"})
    if job := {"RayJob": manifest["spec"], "RayCronJob": manifest["spec"].get("jobTemplate")}.get(kind):
        job.update(submitterPodTemplate=objects.template(), jobId="", shutdownAfterJobFinishes=False)
    return manifest


def generated_update(stored, generator):
    """The stored object with up to three values respelt, changed or removed."""
    respelt = {"1024Mi": "1Gi", "4096Mi": "4Gi", "0.5": "500m", "0": "0m", 1: "1000m"}
    sent = copy.deepcopy(stored)
    for _ in range(generator.randint(1, 3)):
        places = [
            (path, value)
            for root in (("spec",), ("metadata", "labels"), ("metadata", "annotations"))
            for path, value in every_place(paths.get(sent, root), root)
            if len(path) > len(root) and isinstance(path[-1], str)
        ]
        # Most fields are edits whatever happens to them, so lean towards those that may not be.
        doubtful = [(path, value) for path, value in places if not value or value in list(respelt)]
        path, value = generator.choice(doubtful if doubtful and generator.random() < 0.85 else places)
        holder, key = paths.get(sent, path[:-1]), path[-1]
        is_quantity = path[-2] in unchanged.QUANTITY_MAPS or key in unchanged.QUANTITY_FIELDS
        if generator.random() < 0.15 and isinstance(value, bool | int | str):
            holder[key] = not value if isinstance(value, bool) else value + type(value)(1)
        elif is_quantity and value in respelt:
            holder[key] = respelt[value]
        elif key not in clusters.GROUP_DEFAULTS and key not in DEFAULTED:
            del holder[key]
    return sent


@pytest.mark.parametrize("kind", KINDS)
def test_the_api_server_and_the_engine_agree_on_which_updates_are_edits(control_plane, down, kind):
    stored, generator = down(with_every_allowance(kind)), random.Random(kind)
    verdicts = []
    for _ in range(80):
        sent = generated_update(stored, generator)
        try:
            called = is_blocked(control_plane.api.replace, sent)
        except api.Refused as refusal:
            # The schema is checked after admission, so this update got past the conditions.
            assert refusal.status == 422
            called = False
        assert clusters.only_scaled(sent, stored) is not called, jsonpatch.make_patch(stored, sent)
        verdicts.append(called)
        if not called:
            for new, old in zip(
                *(clusters.groups(objects.cluster_spec(o)) for o in (sent, stored)), strict=True
            ):
                assert equality.same(new[1]["template"], old[1]["template"], ("template",))
    assert 15 < sum(verdicts) < 65


@pytest.mark.parametrize(
    "typo",
    [
        {"/workerGroupSpecs": {"groupName": "no dash"}},
        {"/headGroupSpec": ["a dash"]},
        {f"{GROUP}/template": "text"},
        {f"{POD}/containers": {"name": "no dash"}},
        {f"{CONTAINER}/env": {"NAME": "value"}},
        {f"{CONTAINER}/resources/limits/cpu": [1]},
        {f"{CONTAINER}/resources/limits/cpu": "lots"},
    ],
)
def test_a_malformed_edit_does_not_break_the_conditions(control_plane, stored, typo):
    assert is_blocked(control_plane.api.replace, edited(stored, typo))


def test_a_job_can_be_suspended_but_not_edited(control_plane, down):
    job = objects.as_kind("RayJob", objects.cluster(None))
    job["spec"].update(shutdownAfterJobFinishes=True, submitterPodTemplate=objects.template())
    job = down(job)

    def blocks(**fields):
        return is_blocked(control_plane.api.replace, {**job, "spec": job["spec"] | fields})

    assert not blocks(suspend=True)
    assert blocks(shutdownAfterJobFinishes=False)
    assert blocks(submitterPodTemplate=objects.template(hostNetwork=True))


def test_a_job_without_a_cluster_of_its_own_gets_its_finalizer(control_plane, down):
    job = objects.as_kind("RayJob", objects.cluster(None))
    job["spec"] = {"entrypoint": "true", "clusterSelector": {"ray.io/cluster": "shared"}}
    job = down(job)
    assert not is_blocked(control_plane.api.replace, edited(job, {"/metadata/finalizers": ["ray.io/job"]}))
    job["spec"]["rayClusterSpec"] = objects.cluster(None)["spec"]
    assert is_blocked(control_plane.api.replace, job)


@pytest.mark.parametrize("size", [0, 200])
@pytest.mark.parametrize("kind", KINDS)
def test_the_operator_can_suspend_with_no_groups_or_very_many(control_plane, down, kind, size):
    stored = down(objects.as_kind(kind, objects.cluster(None, [f"g{n}" for n in range(size)])))
    sent = edited(objects.through_go_types(stored), {"/suspend": True, "/metadata/finalizers": ["ray.io/x"]})
    assert not is_blocked(control_plane.api.replace, sent)
    last = f"/workerGroupSpecs/{size - 1}" if size else "/headGroupSpec"
    assert is_blocked(control_plane.api.replace, edited(sent, {f"{last}/labels": {"a": "b"}}))


def test_the_autoscaler_can_scale_the_last_of_500_groups(control_plane, down):
    stored = down(costly_cluster(500, 1, 1, respelt=False))
    patch = [{"op": "replace", "path": "/spec/workerGroupSpecs/499/replicas", "value": 7}]
    assert control_plane.api.patch(stored, patch)["spec"]["workerGroupSpecs"][499]["replicas"] == 7


def costly_cluster(groups, containers, items, *, respelt):
    """Every place where the conditions allow a difference holds one, so none is passed over as equal."""
    size, zero = ("1Gi", {}) if respelt else ("1024Mi", {"readOnly": False})
    amounts = dict.fromkeys(["cpu", "memory", "ephemeral-storage", "nvidia.com/gpu"], size)
    probe = {"exec": {"command": ["true"]}} | ({} if respelt else {"initialDelaySeconds": 0})
    container = {
        "image": objects.IMAGE,
        **dict.fromkeys(["livenessProbe", "readinessProbe", "startupProbe"], probe),
        "resources": {"limits": amounts, "requests": amounts},
        "env": [
            {"name": f"V{n}", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu", "divisor": size}}}
            for n in range(items)
        ],
        "volumeMounts": [{"name": f"v{n}", "mountPath": f"/{n}", **zero} for n in range(items)],
    }
    pod = {
        "containers": [{"name": f"c{n}", **container} for n in range(containers)],
        "initContainers": [{"name": f"i{n}", **container} for n in range(containers)],
        "volumes": [{"name": f"v{n}", "emptyDir": {"sizeLimit": size}} for n in range(items)],
    }
    return objects.cluster(None, [objects.group(f"g{n}", template={"spec": pod}) for n in range(groups)])


@pytest.mark.parametrize(
    ("groups", "containers", "items", "blocked"),
    [
        # The most groups of each shape that the cost budget admits.
        (238, 1, 0, False),
        (59, 1, 5, False),
        (6, 16, 3, False),
        (11, 1, 32, False),
        # Comparing these would cost more than the API server allows.
        (40, 16, 3, True),
        (3000, 0, 0, True),
    ],
)
def test_no_cluster_is_too_large_for_the_conditions(control_plane, down, groups, containers, items, blocked):
    stored = down(costly_cluster(groups, containers, items, respelt=False))
    sent = {**stored, "spec": costly_cluster(groups, containers, items, respelt=True)["spec"]}
    sent["spec"]["workerGroupSpecs"][-1]["replicas"] = 2
    assert is_blocked(control_plane.api.replace, sent) is blocked


@pytest.mark.parametrize(
    ("recording", "blocked"),
    [
        ("cluster-update-finalizer", False),
        ("cluster-update-scale", False),
        ("service-cluster-overwritten", True),
    ],
)
def test_the_real_operators_updates(control_plane, down, shared, recording, blocked):
    request = json.loads((shared / "reviews" / f"{recording}.json").read_text())["request"]
    for version in request["oldObject"], request["object"]:
        for field in "resourceVersion", "uid", "managedFields", "creationTimestamp":
            version["metadata"].pop(field, None)
    stored = down(request["oldObject"])
    request["object"]["metadata"].update(
        {key: stored["metadata"][key] for key in ("namespace", "resourceVersion")}
    )
    assert is_blocked(control_plane.api.replace, request["object"]) is blocked


def test_deleting_goes_on_whatever_else_the_last_update_changes(control_plane, down):
    stored = down(edited(objects.cluster(None), {"/metadata/finalizers": ["ray.io/cleanup"]}))
    dying = control_plane.api.delete(stored)
    control_plane.api.replace(edited(dying, {"/metadata/finalizers": None, "/rayVersion": "2.57.0"}))
    assert control_plane.api.find(stored) is None


def test_pods_are_replaced(control_plane, down):
    pod = control_plane.api.create(objects.worker_pod(down(objects.cluster(None)), "gpu"))
    assert control_plane.api.find(pod)


def test_kueue_can_update_but_creates_like_anyone(control_plane, down):
    stored = down(objects.cluster(None))
    namespace = stored["metadata"]["namespace"]
    control_plane.namespace(KUEUE[0], opted_in=False)
    control_plane.kubectl("create", "serviceaccount", KUEUE[1], "-n", KUEUE[0])
    binding = ["rolebinding", "kueue", "--clusterrole=cluster-admin", f"--serviceaccount={':'.join(KUEUE)}"]
    control_plane.kubectl("create", *binding, "-n", namespace)
    kueue = api.Api(control_plane.port, control_plane.ca_file, control_plane.token_of(*KUEUE))

    admitted = edited(stored, {f"{POD}/nodeSelector": {"flavor": "spot"}})
    assert is_blocked(control_plane.api.replace, admitted)
    assert not is_blocked(kueue.replace, admitted)
    assert is_blocked(kueue.create, objects.cluster(namespace, name="other"))


@pytest.mark.parametrize("name", ["kube-system", webhooks.NAMESPACE])
def test_system_namespaces_never_wait_for_us_even_if_labelled(control_plane, down, name):
    control_plane.namespace(name)
    try:
        # Namespaces are watched in order, so once this one is known to have opted in, so is the first.
        down(objects.cluster(None))
        assert not is_blocked(control_plane.api.create, objects.cluster(name))
    finally:
        control_plane.namespace(name, opted_in=False)


def test_the_off_switch_ends_the_outage(control_plane, down):
    new = objects.cluster(down(objects.cluster(None))["metadata"]["namespace"], name="new")
    control_plane.kubectl("delete", "mutatingwebhookconfiguration", "00-raypolicy")
    try:
        assert processes.wait_for(lambda: not is_blocked(control_plane.api.create, new), "the switch")
    finally:
        webhooks.register(control_plane, processes.free_port(), control_plane.ca_file)
