"""What a setting brings along: KubeRay's own defaults, the autoscaler, image volumes and tied labels."""

import pytest

from tests.builders import (
    admit,
    autoscaled,
    changed,
    cluster,
    data,
    engine,
    group,
    head,
    pod_spec,
    ray,
    stored,
    worker,
)

AGENT = {"name": "agent", "containerPort": 52365}
KUBERAYS = {"gcs-server": 6379, "dashboard": 8265, "client": 10001, "serve": 8000}


def ports(of_group):
    return {each["name"]: each["containerPort"] for each in ray(of_group)["ports"]}


def every_container(fields, section="defaults", select="{}"):
    entry = {"select": data(select), "template": {"spec": {"containers": [{"name": "*", **data(fields)}]}}}
    return {section: {"groups": [entry]}}


@pytest.mark.parametrize(
    "spec",
    [
        {"defaults": {"groups": [{"rayContainer": {"ports": [AGENT]}}]}},
        every_container({"ports": [AGENT]}, "enforce"),
    ],
)
def test_a_port_on_a_head_that_lists_none_brings_kuberays_along(spec):
    result = stored(engine(spec), cluster())
    assert ports(head(result)) == KUBERAYS | {"agent": 52365}
    assert ports(worker(result)) == {"agent": 52365}

    own = cluster(head=group(None, ray="ports: [{name: gcs, containerPort: 6380}]"))
    live = stored(engine(spec), own)
    assert ports(head(live)) == {"gcs": 6380, "agent": 52365}
    assert ports(head(stored(engine(), cluster(), live))) == KUBERAYS | {"agent": 52365}


def test_a_port_with_the_name_of_one_of_kuberays_takes_its_place():
    using = engine("defaults: {groups: [{rayContainer: {ports: [{name: serve, containerPort: 9000}]}}]}")
    assert ports(head(stored(using, cluster()))) == KUBERAYS | {"serve": 9000}


def test_part_of_the_collectors_resources_is_completed():
    using = engine(
        "defaults: {spec: {historyServerOptions: {collectorOptions: {resources: {limits: {cpu: 1}}}}}}"
    )
    result = stored(using, cluster(spec="historyServerOptions: {collectorOptions: {image: c}}"))
    assert result["spec"]["historyServerOptions"]["collectorOptions"]["resources"] == {
        "limits": {"cpu": 1, "memory": "256Mi"},
        "requests": {"memory": "64Mi"},
    }


def test_every_container_includes_the_autoscaler():
    shared = data(
        "{env: [{name: A, value: a}], envFrom: [{secretRef: {name: s}}], imagePullPolicy: Always, "
        "securityContext: {runAsUser: 1000}, volumeMounts: [{name: ca, mountPath: /ca}]}"
    )
    only_ray = data("{tty: true, resources: {requests: {ephemeral-storage: 1Gi}}}")
    volume = "volumes: [{name: ca, emptyDir: {}}]"
    manifest = autoscaled(group(pod=volume), head=group(None, pod=volume))
    live = stored(engine(every_container(shared | only_ray)), manifest)
    assert live["spec"]["autoscalerOptions"] == shared
    assert stored(engine(), manifest, live) == live
    for spec, document in (
        (every_container(shared, select="role: worker"), manifest),
        (every_container("env: [{name: A}]"), cluster()),
    ):
        assert "autoscalerOptions" not in stored(engine(spec), document)["spec"]


def test_the_policys_own_autoscaler_options_and_kuberays_variables_come_first():
    spec = every_container(
        "{imagePullPolicy: Always, env: [{name: RAY_CLUSTER_NAME}, {name: G, value: '${group}'}]}", "enforce"
    )
    spec["enforce"]["spec"] = {"autoscalerOptions": {"imagePullPolicy": "IfNotPresent"}}
    assert stored(engine(spec), autoscaled())["spec"]["autoscalerOptions"] == {
        "imagePullPolicy": "IfNotPresent"
    }


@pytest.mark.parametrize(
    ("own", "limit"),
    [
        ({}, None),
        ({"resources": {"limits": {"cpu": 64}}}, 4),
        ({"resources": {}}, "500m"),
        ({"resources": {"requests": {"cpu": 1}}}, 4),
    ],
)
def test_a_cap_on_every_container_holds_for_the_autoscaler(own, limit):
    using = engine(every_container("resources: {limits: {cpu: {atMost: 4}}}", "enforce"))
    options = stored(using, autoscaled(spec={"autoscalerOptions": own}))["spec"]["autoscalerOptions"]
    assert options.get("resources", {"limits": {"cpu": None}})["limits"]["cpu"] == limit


def test_an_older_clusters_autoscaler_is_left_alone_until_it_is_edited():
    using = engine(every_container("securityContext: {runAsUser: 1000}", "enforce"))
    older = stored(engine(), autoscaled())
    assert stored(using, autoscaled(metadata="labels: {a: b}"), older)["spec"] == older["spec"]
    edited = stored(using, autoscaled(spec="autoscalerOptions: {securityContext: {runAsUser: 0}}"), older)
    assert edited["spec"]["autoscalerOptions"]["securityContext"] == {"runAsUser": 1000}


def test_a_mirror_for_any_registry_covers_image_volumes():
    using = engine(
        "enforce: {imageMirrors: {'*/': m.io/}}",
        "defaults: {groups: [{template: {spec: {volumes: [{name: o, image: {reference: quay.io/b/c}}]}}}]}",
    )
    manifest = cluster(
        group(pod="volumes: [{name: model, image: {reference: 'ghcr.io/a/model:1'}}, {name: v}]")
    )
    live = stored(using, manifest)
    references = [each.get("image", {}).get("reference") for each in pod_spec(worker(live))["volumes"]]
    assert (references, ray(head(live))["image"]) == (
        ["m.io/a/model:1", None, "m.io/b/c"],
        "m.io/rayproject/ray:2.56.0",
    )
    assert stored(engine(), manifest, live) == live
    refreshed = stored(engine(), changed(live, "metadata: {annotations: {raypolicy.io/refresh: now}}"), live)
    assert pod_spec(worker(refreshed)) == pod_spec(worker(manifest))


def test_resource_names_are_globs():
    using = engine("defaults: {groups: [{select: {resources: ['nvidia.com/*']}, labels: {gpu: 'yes'}}]}")
    amounts = [{"nvidia.com/mig-1g.5gb": 1}, {"nvidia.com/gpu": 0}, {"amd.com/gpu": 1}]
    result = stored(
        using,
        cluster(*(group(f"g{n}", ray={"resources": {"limits": each}}) for n, each in enumerate(amounts))),
    )
    assert ["labels" in each for each in result["spec"]["workerGroupSpecs"]] == [True, False, False]


def requiring(*terms):
    listed = [
        {"matchExpressions": [{"key": "gpu", "operator": operator, "values": values}]}
        for operator, values in terms
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": listed}}
    return cluster(group(pod={"affinity": {"nodeAffinity": required}}))


def test_a_required_affinity_with_one_value_is_tied_like_a_node_selector():
    using = engine("defaults: {labelSelectors: [{rayLabel: type, nodeLabel: gpu, values: {L4: l4, T4: t4}}]}")
    manifest = requiring(("In", ["l4"]), ("In", ["l4"]))
    live = stored(using, manifest)
    assert (worker(live)["labels"], "nodeSelector" in pod_spec(worker(live))) == ({"type": "L4"}, False)
    assert stored(engine(), manifest, live) == live
    assert worker(stored(using, requiring(("In", ["t4"])), live))["labels"] == {"type": "T4"}
    for terms in ([("In", ["l4", "t4"])], [("In", ["l4"]), ("In", ["t4"])], [("NotIn", ["l4"])]):
        assert "labels" not in worker(stored(using, requiring(*terms)))
        assert "labels" not in worker(stored(using, requiring(*terms), live))
    older = stored(engine("defaults: {metadata: {labels: {a: b}}}"), manifest)
    assert stored(using, manifest, older) == older


@pytest.mark.parametrize(
    ("enforced", "own", "said"),
    [
        (
            "env: [{name: NCCL_DEBUG, value: WARN}]",
            "env: [{name: NCCL_DEBUG, value: INFO}]",
            'to "WARN" (was "INFO")',
        ),
        (
            "env: [{name: HF_TOKEN, value: ours}]",
            "env: [{name: HF_TOKEN, value: hunter}]",
            "to (hidden) (was (hidden))",
        ),
        (
            "env: [{name: DB, value: none}]",
            "env: [{name: DB, value: 'pg://a:hunter@b'}]",
            '"none" (was (hidden))',
        ),
        ("args: [a]", "args: [--password, hunter]", "(was [(hidden), (hidden)])"),
        (
            "env: {absent: true}",
            "env: [{name: PASSWORD, value: hunter}]",
            '(was [{name: "PASSWORD", value: (hidden)}])',
        ),
        (
            "volumeMounts: [{mountPath: /m, absent: true}]",
            "volumeMounts: [{name: v, mountPath: /m}]",
            "enforce removed",
        ),
        (
            "securityContext: {seccompProfile: {type: RuntimeDefault}}",
            "securityContext: {seccompProfile: {type: Unconfined}}",
            '(was {type: "Unconfined"})',
        ),
    ],
)
def test_a_warning_shows_what_was_replaced_but_no_secret(enforced, own, said):
    using = engine({"enforce": {"groups": [{"rayContainer": data(enforced)}]}})
    (warning,) = admit(using, cluster(group("a", ray=own), group("b", ray=own))).warnings
    assert said in warning
    assert "hunter" not in warning
