"""No sequence of requests takes an admitted cluster past a total, and an older one is never stuck."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.builders import changed, child_of, cluster, defaulted, engine, group, job, service
from tests.engine.test_require import GPU, judged
from webhook.workloads import clusters

LIMITS = {GPU: 24, "pods": 14}
USING = engine({"require": {"totals": LIMITS}}, "defaults: {groups: [{maxReplicas: 2}]}")
QUICK = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@st.composite
def groups(draw, name):
    def asking(container):
        return {"name": container, "image": "i:1", "resources": {"limits": {GPU: draw(st.integers(0, 2))}}}

    fields = {
        "maxReplicas": draw(st.sampled_from([None, 0, 1, 2, 3, 5])),
        "numOfHosts": draw(st.integers(1, 3)),
        "suspend": draw(st.booleans()),
    }
    sidecars = [asking("side") | {"restartPolicy": "Always"}] if draw(st.booleans()) else []
    return group(name, fields, pod={"containers": [asking("ray")], "initContainers": sidecars})


CLUSTERS = st.builds(
    lambda listed: cluster(*listed),
    st.lists(st.sampled_from("abc"), min_size=1, unique=True).flatmap(
        lambda names: st.tuples(*map(groups, names))
    ),
)


def in_use(stored):
    """Count the pods that KubeRay would run for the replicas that are asked for, and their GPUs."""
    used = {GPU: 0, "pods": 1}
    for each in stored["spec"]["workerGroupSpecs"]:
        pods = 0 if each.get("suspend") else min(each["replicas"], each["maxReplicas"]) * each["numOfHosts"]
        spec = each["template"]["spec"]
        used["pods"] += pods
        used[GPU] += pods * sum(
            c["resources"]["limits"][GPU] for c in spec["containers"] + spec["initContainers"]
        )
    return used


def scaled_up(stored):
    """Scale and resume every group, which needs no call to the webhook."""
    most = {"replicas": 1000, "suspend": False}
    count = len(stored["spec"]["workerGroupSpecs"])
    scaled = changed(stored, {"spec": {"workerGroupSpecs": dict.fromkeys(range(count), most)}})
    assert clusters.only_scaled(scaled, stored)
    return scaled


def send(document, old=None, **request):
    result, outcome = judged(USING, document, old, **request)
    return None if outcome.denial else result


def reapplied(live, manifest):
    return live | {"spec": manifest["spec"]} if live else manifest


@QUICK
@given(st.lists(st.tuples(CLUSTERS, st.booleans()), min_size=2, max_size=6))
def test_no_edit_or_scaling_passes_a_total(steps):
    live = None
    for manifest, scales in steps:
        live = send(reapplied(live, manifest), live) or live
        if live:
            assert all(used <= LIMITS[name] for name, used in in_use(scaled_up(live)).items())
            live = scaled_up(live) if scales else live


@QUICK
@given(
    st.sampled_from([service, lambda each: job(of=each)]),
    st.lists(
        st.tuples(st.sampled_from(["recreate", "overwrite", "edit the cluster"]), CLUSTERS),
        min_size=2,
        max_size=6,
    ),
)
def test_no_edit_of_a_parent_or_of_its_cluster_passes_a_total(wrap, steps):
    parent = live = None
    for step, manifest in steps:
        if step == "edit the cluster" and live:
            live = send(reapplied(live, manifest), live) or live
        elif admitted := send(reapplied(parent, wrap(manifest)), parent):
            parent = admitted
            made = send(child_of(parent), live if step == "overwrite" else None, by_operator=True)
            assert made or (live and step == "overwrite"), "KubeRay can always make a parent's cluster"
            live = made or live
        if live:
            assert all(used <= LIMITS[name] for name, used in in_use(scaled_up(live)).items())


@QUICK
@given(CLUSTERS, CLUSTERS)
def test_an_older_cluster_applies_shrinks_and_is_deleted_but_never_grows_past_a_total(manifest, other):
    old = defaulted(manifest)
    relabelled = changed(manifest, "metadata: {labels: {a: b}}")
    assert send(relabelled, old)["spec"] == old["spec"]
    assert send(changed(relabelled, {"spec": {"workerGroupSpecs": {0: {"maxReplicas": 0}}}}), old)
    assert send(changed(old, "metadata: {deletionTimestamp: '2027-01-01T00:00:00Z', finalizers: []}"), old)
    bounded = all(each["maxReplicas"] < clusters.UNLIMITED for each in old["spec"]["workerGroupSpecs"])
    if bounded and (edited := send(other, old)):
        before, after = in_use(scaled_up(old)), in_use(scaled_up(edited))
        assert all(after[name] <= max(limit, before[name]) for name, limit in LIMITS.items())
