"""The PodGroup reconciler in two installed replicas, with the schedulers' real CRDs."""

import concurrent.futures
import copy
import json
import time

import pytest

from testbed import api, crds
from testbed.processes import wait_for
from tests.cluster import install
from tests.e2e import objects
from tests.server import harness
from webhook.cluster import client
from webhook.documents import quantities

APIS = {"volcano": "scheduling.volcano.sh/v1beta1", "scheduler-plugins": "scheduling.x-k8s.io/v1alpha1"}
QUEUES = f"/apis/{APIS['volcano']}/queues"


@pytest.fixture(scope="module")
def installed(control_plane, tmp_path_factory):
    directory = tmp_path_factory.mktemp("policies")
    (directory / "stamp.yaml").write_text(harness.stamping(stamped="yes"))
    for name in [*APIS, "yunikorn"]:
        scheduler = {"name": name} | (
            {"queue": "${namespaceLabels:queue|default}"} if name == "volcano" else {}
        )
        match = {"namespaceSelector": {"matchLabels": {"scheduler": name}}}
        (directory / f"{name}.yaml").write_text(
            harness.policy(name, match=match, defaults={"scheduler": scheduler})
        )
    for project in APIS:
        control_plane.remove_crds(project)
    with install.Install(control_plane, directory) as running:
        yield running
        for replica in running.started:
            assert "Traceback" not in replica.log()
    for project in APIS:
        control_plane.remove_crds(project)


def sees(installed, scheduler):
    served = f"{APIS[scheduler]}/podgroups"
    return {harness.metric(replica, "raypolicy_api_installed", api=served) for replica in installed.replicas}


@pytest.fixture
def plane(installed):
    """The control plane, with both schedulers installed and discovered."""
    for scheduler in APIS:
        if sees(installed, scheduler) != {1}:
            installed.plane.install_crds(scheduler)
    wait_for(lambda: all(sees(installed, scheduler) == {1} for scheduler in APIS), "discovery")
    installed.plane.api.request("POST", QUEUES, queue("default"))
    return installed.plane


def queue(name):
    return {"apiVersion": APIS["volcano"], "kind": "Queue", "metadata": {"name": name}, "spec": {"weight": 1}}


def team(plane, scheduler="volcano", **labels):
    name = plane.namespace(labels={"scheduler": scheduler, **labels})
    probe = objects.cluster(name)
    wait_for(
        lambda: plane.api.create(probe, dry_run=True)["metadata"].get("labels"), "the namespace to opt in"
    )
    return name


def groups(plane, namespace, scheduler="volcano"):
    return plane.api.get(f"/apis/{APIS[scheduler]}/namespaces/{namespace}/podgroups")["items"]


def reserved(plane, namespace, members, scheduler="volcano"):
    """The namespace's one PodGroup, once it has this many members."""

    def probe():
        found = groups(plane, namespace, scheduler)
        return [group["spec"].get("minMember") for group in found] == [members] and found[0]

    return wait_for(probe, f"a PodGroup of {members}")


def scale(plane, cluster, replicas):
    plane.api.patch(
        cluster, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": replicas}]
    )


def writes(installed):
    return sum(harness.metric(replica, "raypolicy_podgroup_writes_total") for replica in installed.replicas)


def catch_up(plane, scheduler="volcano"):
    """Returns once the reconciler has dealt with every earlier change, since it takes them in order."""
    namespace = team(plane, scheduler)
    plane.api.create(objects.cluster(namespace))
    reserved(plane, namespace, 3, scheduler)
    time.sleep(0.3)


def test_a_scheduler_can_be_missing_installed_and_removed_while_we_run(installed):
    plane = installed.plane
    plane.remove_crds("volcano")
    wait_for(lambda: sees(installed, "volcano") == {0}, "discovery")
    namespace = team(plane)

    def scheduler():
        stored = plane.api.create(objects.cluster(namespace, name="probe"), dry_run=True)
        assert stored["metadata"]["labels"]["stamped"] == "yes"
        return stored["spec"]["headGroupSpec"]["template"]["spec"].get("schedulerName")

    assert scheduler() is None
    plane.install_crds("volcano")
    wait_for(lambda: sees(installed, "volcano") == {1}, "discovery")
    assert scheduler() == "volcano"
    plane.api.create(objects.cluster(namespace))
    reserved(plane, namespace, 3)

    plane.install_crds("scheduler-plugins")
    plane.remove_crds("volcano")
    wait_for(lambda: sees(installed, "volcano") == {0}, "discovery")
    wait_for(lambda: installed.events(namespace, "SchedulerMissing"), "an Event")
    assert scheduler() is None
    assert all(replica.ready() for replica in installed.replicas)
    plane.install_crds("volcano")
    reserved(plane, namespace, 3)


@pytest.mark.parametrize("scheduler", APIS)
def test_the_reservation_follows_a_clusters_life(plane, scheduler):
    namespace = team(plane, scheduler)
    cluster = plane.api.create(objects.cluster(namespace, ["cpu", objects.group("tpu", numOfHosts=4)]))
    group = reserved(plane, namespace, 6, scheduler)
    (owner,) = group["metadata"]["ownerReferences"]
    assert (owner["kind"], owner["uid"]) == ("RayCluster", cluster["metadata"]["uid"])
    assert quantities.parse(group["spec"]["minResources"]["cpu"]) == 3
    assert quantities.parse(group["spec"]["minResources"]["memory"]) == 24 * 2**30
    assert group["metadata"]["name"] in json.dumps(objects.groups_of(cluster)["tpu"]["template"]["metadata"])

    scale(plane, cluster, 5)
    assert reserved(plane, namespace, 10, scheduler)["metadata"]["uid"] == group["metadata"]["uid"]
    scale(plane, cluster, 2)
    reserved(plane, namespace, 7, scheduler)
    plane.api.patch(cluster, {"spec": {"suspend": True}})
    wait_for(lambda: not groups(plane, namespace, scheduler), "the release")
    plane.api.patch(cluster, {"spec": {"suspend": False}})
    reserved(plane, namespace, 7, scheduler)
    plane.api.delete(cluster)
    wait_for(lambda: not groups(plane, namespace, scheduler), "the deletion")


def test_a_generated_name_and_a_jobs_cluster_on_two_schedulers_at_once(plane):
    first, second = team(plane, "volcano"), team(plane, "scheduler-plugins")
    nameless = objects.cluster(first)
    nameless["metadata"] = {"generateName": "train-", "namespace": first}
    nameless = plane.api.create(nameless)
    job = plane.api.create(objects.as_kind("RayJob", objects.cluster(second)))
    owned = objects.cluster(second, name="train-abcde")
    reference = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "train", "uid": job["metadata"]["uid"]}
    owned["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    owned = plane.api.create(owned)

    annotations = nameless["spec"]["headGroupSpec"]["template"]["metadata"]["annotations"]
    assert reserved(plane, first, 3)["metadata"]["name"] == annotations["scheduling.k8s.io/group-name"]
    group = reserved(plane, second, 3, "scheduler-plugins")
    assert group["metadata"]["ownerReferences"][0]["uid"] == owned["metadata"]["uid"]
    assert groups(plane, first, "scheduler-plugins") == groups(plane, second, "volcano") == []


def test_a_deleted_or_edited_group_is_repaired(plane):
    namespace = team(plane)
    plane.api.create(objects.cluster(namespace))
    original = reserved(plane, namespace, 3)

    def essence():
        group = plane.api.find(original)
        return group and (
            group["spec"],
            [group["metadata"].get(key) for key in ("labels", "ownerReferences")],
        )

    expected = essence()
    edits = [
        {"spec": {"minMember": 1}},
        {"spec": {"queue": "vip", "priorityClassName": "urgent"}},
        {"metadata": {"labels": None}, "spec": {"queue": "vip"}},
        {"metadata": {"ownerReferences": None}},
    ]
    for edit in edits:
        plane.api.patch(original, edit)
        wait_for(lambda: essence() == expected, f"the repair of {edit}")
    plane.api.delete(original)
    wait_for(lambda: essence() == expected, "a new group")


def test_a_schedulers_own_updates_and_a_settled_system_cause_no_writes(installed, plane):
    namespace = team(plane)
    cluster = plane.api.create(objects.cluster(namespace))
    group = reserved(plane, namespace, 3)
    catch_up(plane)
    before = writes(installed)
    respelt = {
        "spec": {"minResources": {"cpu": "1.5", "memory": str(12 * 2**30)}},
        "status": {"phase": "Running"},
    }
    group = plane.api.patch(group, respelt)
    plane.api.patch(cluster, {"metadata": {"finalizers": []}})
    catch_up(plane)
    assert plane.api.get(group) == group
    assert writes(installed) == before + 1


def test_the_queue_that_volcanos_webhook_chose_stays_until_the_cluster_names_one(plane):
    namespace = team(plane)
    cluster = plane.api.create(objects.cluster(namespace))
    group = reserved(plane, namespace, 3)
    # This is how a group is stored after that webhook, and all that a replica knows once it has restarted.
    plane.api.patch(f"{api.path_of(group)}?fieldManager={client.MANAGER}", {"spec": {"queue": "assigned"}})
    scale(plane, cluster, 4)
    assert reserved(plane, namespace, 6)["spec"]["queue"] == "assigned"
    for name in ("named", "default"):
        plane.api.patch(cluster, {"metadata": {"labels": {"volcano.sh/queue-name": name}}})
        wait_for(lambda name=name: plane.api.get(group)["spec"]["queue"] == name, f"queue {name}")


def test_the_reservation_follows_limit_ranges_and_overhead(plane):
    namespace = team(plane)
    manifest = objects.cluster(namespace, ["cpu"])
    pod = manifest["spec"]["workerGroupSpecs"][0]["template"]["spec"]
    pod["containers"].append({"name": "log", "image": "log"})
    pod["runtimeClassName"] = namespace
    plane.api.create(manifest)
    group = reserved(plane, namespace, 2)

    def reserves(cpu):
        return quantities.parse(plane.api.get(group)["spec"]["minResources"]["cpu"]) == cpu

    bare = quantities.parse(group["spec"]["minResources"]["cpu"])
    limits = {"limits": [{"type": "Container", "default": {"cpu": "2"}}]}
    metadata = {"name": "limits", "namespace": namespace}
    plane.api.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": limits})
    wait_for(lambda: reserves(bare + 2), "the LimitRange's default")
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": namespace}}
    plane.api.create(runtime | {"handler": "vm", "overhead": {"podFixed": {"cpu": "1"}}})
    wait_for(lambda: reserves(bare + 3), "the overhead")
    plane.api.delete(runtime)
    wait_for(lambda: reserves(bare + 2), "the overhead to go")


def test_a_default_that_the_server_adds_is_not_fought(installed, plane):
    (crd,) = copy.deepcopy(
        [each for each in crds.of("scheduler-plugins") if "podgroups" in each["metadata"]["name"]]
    )
    spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].setdefault("properties", {})
    spec = spec.setdefault("spec", {"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    spec.setdefault("properties", {})["scheduleTimeoutSeconds"] = {"type": "integer", "default": 60}
    plane.apply_crds([crd])
    namespace = team(plane, "scheduler-plugins")
    probe = {"apiVersion": APIS["scheduler-plugins"], "kind": "PodGroup", "spec": {"minMember": 1}}
    probe["metadata"] = {"name": "probe", "namespace": namespace}
    wait_for(lambda: len(plane.api.create(probe, dry_run=True)["spec"]) == 2, "the default")
    plane.api.create(objects.cluster(namespace))
    assert reserved(plane, namespace, 3, "scheduler-plugins")["spec"]["scheduleTimeoutSeconds"] == 60
    catch_up(plane)
    before = writes(installed)
    catch_up(plane)
    assert writes(installed) == before + 1


def test_a_group_that_we_did_not_make_is_reported_and_left_alone(installed, plane):
    elsewhere, namespace = team(plane), team(plane)
    plane.api.create(objects.cluster(elsewhere))
    ours = reserved(plane, elsewhere, 3)["metadata"]
    metadata = {"name": ours["name"], "namespace": namespace, "labels": ours["labels"]}
    foreign = {
        "apiVersion": APIS["volcano"],
        "kind": "PodGroup",
        "metadata": metadata,
        "spec": {"minMember": 9},
    }
    foreign = plane.api.create(foreign)
    cluster = plane.api.create(objects.cluster(namespace))

    (event,) = wait_for(lambda: installed.events(namespace, "PodGroupConflict"), "an Event")
    assert event["involvedObject"]["uid"] == cluster["metadata"]["uid"]
    plane.api.delete(cluster)
    catch_up(plane)
    assert plane.api.get(foreign) == foreign

    plane.api.create(objects.cluster(namespace))
    plane.api.delete(foreign)
    reserved(plane, namespace, 3)


def test_a_missing_or_closed_queue_is_one_event_on_the_cluster(installed, plane, shared):
    def failing():
        return sum(harness.metric(replica, "raypolicy_podgroups_failing") for replica in installed.replicas)

    wait_for(lambda: failing() == 0, "earlier trouble to end")
    namespace = team(plane, queue="research")
    plane.api.create(objects.cluster(namespace))
    assert reserved(plane, namespace, 3)["spec"]["queue"] == "research"
    wait_for(lambda: failing() == 1, "the failure")
    time.sleep(1.6)  # Two retries.
    plane.api.create(queue("research"))
    wait_for(lambda: failing() == 0, "the queue to be seen")
    (event,) = installed.events(namespace, "QueueMissing")
    assert (event["involvedObject"]["kind"], event["involvedObject"]["name"]) == ("RayCluster", "train")
    assert "research" in event["message"]

    plane.api.patch(f"{QUEUES}/research/status", {"status": {"state": "Closed"}})
    wait_for(lambda: installed.events(namespace, "QueueClosed"), "an Event")


def test_a_refused_write_is_reported_and_retried(installed, plane):
    namespace = team(plane)
    hard = {"count/podgroups.scheduling.volcano.sh": "0"}
    quota = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "none", "namespace": namespace},
    }
    quota = plane.api.create(quota | {"spec": {"hard": hard}})
    plane.api.patch(
        f"/api/v1/namespaces/{namespace}/resourcequotas/none/status", {"status": {"hard": hard, "used": hard}}
    )
    plane.api.create(objects.cluster(namespace))
    assert (
        "quota" in wait_for(lambda: installed.events(namespace, "PodGroupFailed"), "an Event")[0]["message"]
    )
    plane.api.delete(quota)
    reserved(plane, namespace, 3)


def test_nothing_is_touched_in_a_namespace_that_has_opted_out(plane):
    namespace = team(plane)
    cluster = plane.api.create(objects.cluster(namespace))
    group = reserved(plane, namespace, 3)
    plane.namespace(namespace, opted_in=False)
    catch_up(plane)
    scale(plane, cluster, 4)
    catch_up(plane)
    assert groups(plane, namespace) == [group]
    plane.namespace(namespace)
    reserved(plane, namespace, 6)


def test_yunikorn_task_groups_follow_the_cluster_as_it_is_at_each_pod(plane):
    cluster = plane.api.create(objects.cluster(team(plane, "yunikorn")))
    for replicas in 1, 4, 2:
        scale(plane, cluster, replicas)
        pod = plane.api.create(objects.worker_pod(cluster, "cpu"))
        described = json.loads(pod["metadata"]["annotations"]["yunikorn.apache.org/task-groups"])
        assert sum(group["minMember"] for group in described) == replicas + 2


def test_with_the_leader_killed_amid_200_creations_each_cluster_gets_one_right_group(installed, plane):
    namespace = team(plane)
    (leader,) = [each for each in installed.replicas if harness.metric(each, "raypolicy_leader")]

    def create(number):
        manifest = objects.cluster(
            namespace, [objects.group("cpu", replicas=1 + number % 7)], name=f"c{number}"
        )
        path = f"/apis/ray.io/v1/namespaces/{namespace}/rayclusters"
        # A request that the dying replica had in hand fails closed, and its author tries again.
        wait_for(lambda: plane.api.request("POST", path, manifest).status == 201, "the cluster")

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        creations = pool.map(create, range(200))
        wait_for(lambda: len(groups(plane, namespace)) >= 40, "the first groups")
        installed.replicas.remove(leader)
        leader.kill()
        assert len(groups(plane, namespace)) < 200
        list(creations)

    clusters = plane.api.get(f"/apis/ray.io/v1/namespaces/{namespace}/rayclusters")["items"]
    expected = {each["metadata"]["uid"]: 1 + objects.groups_of(each)["cpu"]["replicas"] for each in clusters}
    (survivor,) = installed.replicas
    wait_for(lambda: harness.metric(survivor, "raypolicy_leader"), "a new leader")
    wait_for(lambda: len(groups(plane, namespace)) >= 200, "every group", timeout=60)
    found = groups(plane, namespace)
    assert len(found) == len(expected) == 200
    assert {
        each["metadata"]["ownerReferences"][0]["uid"]: each["spec"]["minMember"] for each in found
    } == expected
    assert {each["metadata"]["generation"] for each in found} == {1}
