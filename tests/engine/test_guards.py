"""Each guard has a case that trips it, and a neighbour that does not."""

import pytest

from tests.builders import (
    admit,
    autoscaled,
    changed,
    child_of,
    cluster,
    container,
    data,
    engine,
    group,
    job,
    pod,
    policy,
    service,
    stored,
)
from webhook.engine.guards.table import GUARDS

V2 = "autoscalerOptions: {version: v2}"
V2_ON = group(None, ray="env: [{name: RAY_enable_autoscaler_v2, value: '1'}]")
REDIS, ROCKS = "gcsFaultToleranceOptions: {redisAddress: r}", "gcsFaultToleranceOptions: {backend: rocksdb}"
TLS, NEW = "tlsOptions: {enabled: true}", "rayVersion: 2.56.0"
SHUTDOWN, CHOSEN = (
    "shutdownAfterJobFinishes: true",
    {"clusterSelector": {"ray.io/cluster": "a"}, "rayClusterSpec": None},
)
QUEUED = "labels: {kueue.x-k8s.io/queue-name: q}"
COLLECTOR = (
    "historyServerOptions: {collectorOptions: {image: c, env: [{name: STORAGE_BACKEND, value: gcs}%s]}}"
)
FULL_COLLECTOR = COLLECTOR % ", {name: GCS_BUCKET, value: b}"
AFFINITY = (
    "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
    "{nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [%s]}]}]}}}"
)


def spec(text):
    return f"spec: {{{text}}}"


def workers(text):
    return f"groups: [{{select: {{role: worker}}, {text}}}]"


def heads(text):
    return f"groups: [{{select: {{role: head}}, {text}}}]"


def pods(text):
    return workers(f"template: {{spec: {{{text}}}}}")


def env(name, holder=heads):
    return holder(f"rayContainer: {{env: [{{name: {name}, value: '1'}}]}}")


def on_ray(version, **more):
    return autoscaled(head=group(None, ray=f"image: rayproject/ray:{version}"), **more)


def with_pod(text):
    return cluster(group(pod=text))


def with_ray(text):
    return cluster(group(ray=text))


def mode(name):
    return cluster(metadata={"labels": {"ray.io/job-submission-mode": name}})


def rules(name):
    return f"deletionStrategy: {{deletionRules: [{{policy: {name}, condition: {{jobStatus: FAILED}}}}]}}"


SWITCH = spec("enableInTreeAutoscaling: true")

# What the reason says, a policy's body, an object that it would break, and one that it would not.
# A neighbour that is text is another body for the same object.
CLUSTERS = [
    ("version beside", spec(V2), autoscaled(head=V2_ON), autoscaled()),
    ("autoscaling is off", env("RAY_enable_autoscaler_v2"), cluster(), autoscaled()),
    ("any restartPolicy but Never", spec(V2), autoscaled(group(pod="restartPolicy: Always")), autoscaled(group(pod="restartPolicy: Never"))),
    ("any restartPolicy but Never", pods("restartPolicy: OnFailure"), autoscaled(spec=V2), autoscaled()),
    ("Ray 2.10", spec(V2), on_ray("2.9.3"), on_ray("2.10.0")),
    ("idleTimeoutSeconds unless", workers("idleTimeoutSeconds: 0"), autoscaled(), autoscaled(head=V2_ON)),
    ("priority unless autoscaler", workers("priority: 1"), autoscaled(spec=NEW), autoscaled(spec=f"{{{NEW}, {V2}}}")),
    ("2.56 or later", workers("priority: 1"), autoscaled(spec=V2), autoscaled(spec=f"{{{NEW}, {V2}}}")),
    ("suspended group", SWITCH, cluster(group(change="suspend: true")), cluster(group(change="suspend: false"))),
    ("without worker groups", SWITCH, cluster(spec={"workerGroupSpecs": None}), cluster()),
    ("CPU count", SWITCH, with_ray({"resources": None}), cluster(group(change="rayStartParams: {num-cpus: '1'}", ray={"resources": None}))),
    ("DeleteWorkers", SWITCH, job(rules("DeleteWorkers")), job(rules("DeleteSelf"))),
    ("upgrades incrementally", spec("enableInTreeAutoscaling: false"), changed(service(autoscaled()), "spec: {upgradeStrategy: {type: NewClusterWithIncrementalUpgrade}}"), service(autoscaled())),
    ("START_CMD", spec("autoscalerOptions: {env: [{name: KUBERAY_GEN_AUTOSCALER_START_CMD}]}"), autoscaled(), spec("autoscalerOptions: {env: [{name: A}]}")),
    ("minReplicas above", workers("maxReplicas: 2"), cluster(group(change="minReplicas: 3")), cluster(group(change="minReplicas: 2"))),
    ("shrink", workers("maxReplicas: 2"), cluster(group(change="replicas: 3")), cluster(group(change="replicas: 2"))),
    *(
        (f"parameter {name}", workers("resources: {a: '1'}"), cluster(group(change={"rayStartParams": {name: "1"}})), cluster())
        for name in ("num-cpus", "num-gpus", "memory", "resources")
    ),
    ("start parameter labels", workers("rayStartParams: {labels: a=b}"), cluster(), workers("rayStartParams: {a: b}")),
    ("Ray 2.45", workers("labels: {a: b}"), on_ray("2.44.1"), on_ray("2.45.0")),
    ("upgradeStrategy", spec("upgradeStrategy: {type: Recreate}"), child_of(job()), cluster()),
    ("in SidecarMode", heads("template: {spec: {restartPolicy: Always}}"), mode("SidecarMode"), mode("HTTPMode")),
    ("named autoscaler", heads("template: {spec: {containers: [{name: autoscaler, image: a}]}}"), autoscaled(), cluster()),
    ("wait-gcs-ready", pods("initContainers: [{name: wait-gcs-ready, image: a}]"), cluster(), pods("initContainers: [{name: a, image: a}]")),
    (
        "the head does not have",
        spec("autoscalerOptions: {volumeMounts: [{name: v, mountPath: /v}]}"),
        autoscaled(),
        autoscaled(head=group(None, pod="volumes: [{name: v, emptyDir: {}}]")),
    ),
    (
        "above its limit",
        spec("autoscalerOptions: {resources: {limits: {cpu: 1}}}"),
        autoscaled(spec="autoscalerOptions: {resources: {requests: {cpu: 2}}}"),
        autoscaled(spec="autoscalerOptions: {resources: {requests: {cpu: 1000m}}}"),
    ),
    *(
        (f"{name}] beside gcs", f"metadata: {{annotations: {{{name}: 'true'}}}}", cluster(spec=REDIS), cluster())
        for name in ("ray.io/ft-enabled", "ray.io/external-storage-namespace")
    ),
    ("redis-password beside", heads("rayStartParams: {redis-password: a}"), cluster(spec=REDIS), cluster()),
    ("REDIS_PASSWORD] beside", env("REDIS_PASSWORD"), cluster(spec=REDIS), cluster()),
    ("RAY_REDIS_ADDRESS] beside", env("RAY_REDIS_ADDRESS"), cluster(spec=REDIS), env("RAY_REDIS_ADDRESS", workers)),
    ("without GCS", env("RAY_REDIS_ADDRESS"), cluster(), cluster(metadata="annotations: {ray.io/ft-enabled: 'true'}")),
    ("user name", env("REDIS_USERNAME"), cluster(), env("REDIS_USERNAME", workers)),
    ("user name", heads("rayStartParams: {redis-username: a}"), cluster(), heads("rayStartParams: {a: a}")),
    *(
        (f"{name} with the rocksdb", spec(f"gcsFaultToleranceOptions: {{{name}: {value}}}"), cluster(spec=ROCKS), cluster())
        for name, value in {"redisAddress": "a", "externalStorageNamespace": "a", "redisUsername": "{value: a}", "redisPassword": "{value: a}"}.items()
    ),
    *((f"{name}] with the rocksdb", env(name), cluster(spec=ROCKS), cluster()) for name in ("RAY_gcs_storage", "RAY_gcs_storage_path")),
    ("gcs-storage] with", heads("template: {spec: {volumes: [{name: gcs-storage, emptyDir: {}}]}}"), cluster(spec=ROCKS), cluster()),
    ("/data/gcs] with", spec(ROCKS), cluster(head=group(None, ray="volumeMounts: [{name: v, mountPath: /data/gcs}]")), cluster()),
    ("any backend but", spec("gcsFaultToleranceOptions: {storage: {size: 1Gi}}"), cluster(spec=REDIS), cluster(spec=ROCKS)),
    *(
        (
            f"{name} beside a claimName",
            spec(f"gcsFaultToleranceOptions: {{storage: {{{name}: {value}}}}}"),
            cluster(spec="gcsFaultToleranceOptions: {backend: rocksdb, storage: {claimName: c}}"),
            cluster(spec=ROCKS),
        )
        for name, value in {"size": "1Gi", "storageClassName": "a", "accessModes": "[ReadWriteOnce]"}.items()
    ),
    *(
        (f"{name} beside tlsOptions", body, autoscaled(spec=TLS), autoscaled())
        for name in ("RAY_USE_TLS", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT")
        for body in (env(name, workers), spec(f"autoscalerOptions: {{env: [{{name: {name}}}]}}"))
    ),
    ("mount of ray-tls", spec(TLS), with_ray("volumeMounts: [{name: ray-tls, mountPath: /a}]"), cluster()),
    ("token authentication", spec("authOptions: {mode: token}"), cluster(), cluster(spec=NEW)),
    ("rayVersion 2.55", spec("authOptions: {enableK8sTokenAuth: true}"), cluster(spec=NEW), cluster(spec=f"{{{NEW}, authOptions: {{mode: token}}}}")),
    ("in a RayJob or RayService", spec("authOptions: {mode: token, enableK8sTokenAuth: true}"), child_of(job(of=cluster(spec=NEW))), cluster(spec=NEW)),
    ("leaves open", spec("networkPolicy: {head: {ingressRules: [{}]}}"), cluster(spec="networkPolicy: {mode: DenyAllEgress}"), cluster(spec="networkPolicy: {mode: DenyAllIngress}")),
    ("DNS label", spec("networkPolicy: {mode: DenyAll}"), cluster(group("A_b")), cluster()),
    ("does not exist", spec("networkPolicy: {workerGroups: [{groupName: gpu}]}"), cluster(), cluster(group("gpu"))),
    ("a collector with", spec(COLLECTOR % ""), cluster(), spec(FULL_COLLECTOR)),
    ("ray-history-collector", spec(FULL_COLLECTOR), with_pod({"containers": [container(), container("ray-history-collector")]}), cluster()),
    ("not elastic", SWITCH, cluster(metadata=QUEUED), cluster(metadata=f"{{{QUEUED}, annotations: {{kueue.x-k8s.io/elastic-job: 'true'}}}}")),
    ("17 worker groups", "kueue: {queue: q}", cluster(*(group(f"g{n}") for n in range(18))), cluster(*(group(f"g{n}") for n in range(17)))),
    ("Kueue refuses a RayJob", "kueue: {queue: q}", job(), job(SHUTDOWN)),
    ("no image", pods("containers: [{name: log, image: '${labels:image}'}]"), cluster(), cluster(metadata="labels: {image: a}")),
    ("another container", pods("containers: [{name: a, image: a}]"), with_pod("initContainers: [{name: a, image: a}]"), with_pod("initContainers: [{name: b, image: a}]")),
    ("no such volume", workers("rayContainer: {volumeMounts: [{name: v, mountPath: /v}]}"), cluster(), with_pod("volumes: [{name: v, emptyDir: {}}]")),
    ("already has a mount", workers("template: {spec: {volumes: [{name: v, emptyDir: {}}]}}, rayContainer: {volumeMounts: [{name: v, mountPath: /a}]}"), with_ray("volumeMounts: [{name: v, mountPath: /a/}]"), with_ray("volumeMounts: [{name: v, mountPath: /a/b}]")),
    ("another port", workers("rayContainer: {ports: [{name: a, containerPort: 1}]}"), with_ray("ports: [{name: a, containerPort: 2}]"), with_ray("ports: [{name: b, containerPort: 2}]")),
    ("with hostNetwork", workers("rayContainer: {ports: [{containerPort: 1, hostPort: 2}]}"), with_pod("hostNetwork: true"), cluster()),
    ("with hostNetwork", pods("hostNetwork: true"), with_ray("ports: [{containerPort: 1, hostPort: 2}]"), with_ray("ports: [{containerPort: 1}]")),
    ("privileged", workers("rayContainer: {securityContext: {allowPrivilegeEscalation: false}}"), with_ray("securityContext: {privileged: true}"), cluster()),
    ("resource claim", workers("rayContainer: {resources: {claims: [{name: c}]}}"), cluster(), with_pod("resourceClaims: [{name: c, resourceClaimName: c}]")),
    ("above its limit", workers("rayContainer: {resources: {limits: {ephemeral-storage: 1G}}}"), with_ray("resources: {requests: {ephemeral-storage: 1Gi}}"), cluster()),
    ("extended resource", workers("rayContainer: {resources: {requests: {a.io/b: 1}}}"), cluster(), workers("rayContainer: {resources: {requests: {a.io/b: 1}, limits: {a.io/b: 1}}}")),
    ("pod's own resources", pods("containers: [{name: a, image: a, resources: {requests: {cpu: 1}}}]"), with_pod("resources: {limits: {cpu: 1}}"), with_pod("resources: {limits: {cpu: 2}}")),
    ("node selector would", pods("nodeSelector: {pool: a}"), with_pod(AFFINITY % "b"), with_pod(AFFINITY % "a, b")),
    ("affinity would", pods(AFFINITY % "a"), with_pod("nodeSelector: {pool: b}"), with_pod("nodeSelector: {pool: a}")),
    ("nameservers", pods("dnsPolicy: None"), cluster(), with_pod("dnsConfig: {nameservers: [192.0.2.1]}")),
    ("hostPID", pods("shareProcessNamespace: true"), with_pod("hostPID: true"), cluster()),
    ("nodeName", pods("schedulingGates: [{name: a}]"), with_pod("nodeName: n"), cluster()),
]  # fmt: skip

SUBMITTER = spec("submitterPodTemplate: {metadata: {labels: {a: b}}}")
JOBS = [
    ("must not be shut down", spec(SHUTDOWN), job(CHOSEN), job()),
    ("must not be deleted", spec(rules("DeleteCluster")), job(CHOSEN), spec(rules("DeleteSelf"))),
    ("beside deletionRules", spec(SHUTDOWN), job(rules("DeleteSelf")), job()),
    ("a TTL without", spec("ttlSecondsAfterFinished: 5"), job(), job(SHUTDOWN)),
    ("suspended job", spec("shutdownAfterJobFinishes: false"), job(f"{{suspend: true, {SHUTDOWN}}}"), job(SHUTDOWN)),
    ("Kueue refuses a RayJob", f"metadata: {{{QUEUED}}}", job(), job(SHUTDOWN)),
    ("DeleteWorkers with", spec(rules("DeleteWorkers")), job(of=autoscaled()), job()),
    ("with a clusterSelector", spec("backoffLimit: {atLeast: 1}"), job(CHOSEN), job()),
    ("InteractiveMode", spec("backoffLimit: 1"), job("submissionMode: InteractiveMode"), job()),
    ("submitterPodTemplate in SidecarMode", SUBMITTER, job("submissionMode: SidecarMode"), job()),
    ("submitterConfig in SidecarMode", spec("submitterConfig: {backoffLimit: 1}"), job("submissionMode: SidecarMode"), job()),
    ("clusterSelector in SidecarMode", spec("submissionMode: SidecarMode"), job(CHOSEN), job()),
    ("in SidecarMode, KubeRay", spec("submissionMode: SidecarMode"), job(of=cluster(head=group(None, pod="restartPolicy: Always"))), job()),
    ("submitter would have no image", SUBMITTER, job(CHOSEN), job()),
    ("a Job refuses", spec("submitterPodTemplate: {spec: {restartPolicy: Always}}"), job(), SUBMITTER),
]  # fmt: skip

PODS = [
    (
        "no such volume",
        spec("containers: [{name: '*', volumeMounts: [{name: v, mountPath: /v}]}]"),
        pod(),
        pod("volumes: [{name: v, emptyDir: {}}]"),
    ),
]

CASES = [
    (kind, *row)
    for kind, rows in {"RayCluster": CLUSTERS, "RayJob": JOBS, "Pod": PODS}.items()
    for row in rows
]
ONLY_ENFORCED = (
    "enableInTreeAutoscaling: false",
    "priority:",
    "backoffLimit: {",
    "{backoffLimit: 1}}",
    "submissionMode",
    "shutdownAfterJobFinishes: false",
)


def run(kind, body, document, section=None):
    only_enforced = any(
        mark in body.replace("submitterConfig: {backoffLimit: 1}", "") + "}" for mark in ONLY_ENFORCED
    )
    section = section or ("enforce" if only_enforced else "defaults")
    return admit(engine(policy({"match": {"kind": kind}, section: data(body)})), document)


def reasons(result):
    return {each.reason for each in result.outcome.findings if each.action in ("guarded", "denied")}


@pytest.mark.parametrize(
    ("kind", "reason", "body", "breaks", "neighbour"), CASES, ids=[case[1] for case in CASES]
)
def test_a_guard_trips_and_its_neighbour_does_not(kind, reason, body, breaks, neighbour):
    assert any(reason in each for each in reasons(run(kind, body, breaks)))
    fine = run(kind, neighbour, breaks) if isinstance(neighbour, str) else run(kind, body, neighbour)
    assert reasons(fine) == set()
    assert any(decision.action in ("set", "overridden") for decision in fine.outcome.decisions)


def updated(body, old, change="metadata: {annotations: {raypolicy.io/refresh: now}}"):
    old = stored(engine(), old)
    return admit(engine(f"enforce: {{{body}}}"), changed(old, change), old)


SUSPENDED = cluster(spec="suspend: true", metadata=QUEUED)
UPDATES = [
    ("cannot change", spec("managedBy: ray.io/kuberay-operator"), cluster(spec="managedBy: kueue.x-k8s.io/multikueue"), cluster()),
    ("change of queue", "kueue: {queue: other}", cluster(metadata=QUEUED), SUSPENDED),
    ("new priority class", "kueue: {priorityClass: high}", cluster(metadata=QUEUED), SUSPENDED),
]  # fmt: skip


@pytest.mark.parametrize(
    ("reason", "body", "breaks", "neighbour"), UPDATES, ids=[case[0] for case in UPDATES]
)
def test_a_guard_on_updates_trips_and_its_neighbour_does_not(reason, body, breaks, neighbour):
    assert reason in updated(body, breaks).denial
    assert updated(body, neighbour).denial is None


def test_kueue_is_left_out_until_it_is_installed():
    def queued(*apis):
        return admit(engine("defaults: {kueue: {queue: q}}", apis=frozenset(apis)), cluster())

    assert (queued().outcome.patch, len(reasons(queued()))) == ([], 1)
    assert queued("kueue.x-k8s.io/v1beta1/localqueues").object["spec"]["suspend"] is True


def test_no_guard_lacks_a_case():
    tripped = {reason for kind, _, body, breaks, _ in CASES for reason in reasons(run(kind, body, breaks))}
    tripped |= {reason for _, body, breaks, _ in UPDATES for reason in reasons(updated(body, breaks))}
    untripped = {guard.reason.partition(":")[0] for guard in GUARDS if guard.reason not in tripped}
    # The first has the test above, and the second one among the tests of refresh.
    assert untripped == {"Kueue is not installed", "a container mounts this volume"}


def test_the_rest_of_a_policy_applies_and_the_warning_names_policy_field_and_reason():
    result = run(
        "RayCluster",
        workers("maxReplicas: 2, labels: {a: b}"),
        cluster(group("a", "minReplicas: 3"), group("b")),
    )
    found = [(each["maxReplicas"], each["labels"]) for each in result.object["spec"]["workerGroupSpecs"]]
    assert found == [(2**31 - 1, {"a": "b"}), (2, {"a": "b"})]
    assert result.warnings == [
        "policy p: left out spec.workerGroupSpecs[a].maxReplicas: KubeRay refuses minReplicas above maxReplicas"
    ]


@pytest.mark.parametrize(("priority", "kept"), [(1, "version"), (-1, "restartPolicy")])
def test_of_two_policies_whose_values_clash_the_weaker_gives_way(priority, kept):
    using = engine(
        policy({"defaults": data(spec(V2))}, "v2", priority=priority),
        {"defaults": data(pods("restartPolicy: Always"))},
    )
    text = str(stored(using, autoscaled())["spec"])
    assert {name for name in ("version", "restartPolicy") if f"'{name}'" in text} == {kept}


def test_a_default_gives_way_to_enforce():
    using = engine({"defaults": data(spec(V2)), "enforce": data(pods("restartPolicy: Always"))})
    assert "autoscalerOptions" not in stored(using, autoscaled())["spec"]


def test_what_the_author_had_wrong_already_is_not_ours_to_refuse():
    wrong = cluster(group(change="{minReplicas: 9, maxReplicas: 5}"))
    assert run("RayCluster", workers("maxReplicas: {atMost: 4}"), wrong, "enforce").denial is None


@pytest.mark.parametrize(("deletion", "autoscales"), [("DeleteWorkers", None), ("DeleteSelf", True)])
def test_what_a_job_rules_out_is_left_out_of_its_cluster_too(deletion, autoscales):
    using = engine({"defaults": data(SWITCH)})
    child = stored(using, child_of(stored(using, job(rules(deletion)))))
    assert child["spec"].get("enableInTreeAutoscaling") is autoscales


def test_a_value_that_the_authors_new_ray_version_cannot_take_is_dropped():
    using = engine({"defaults": data(workers("labels: {a: b}"))})
    result = admit(using, on_ray("2.44.1"), stored(using, on_ray("2.56.0")))
    assert "labels" not in result.object["spec"]["workerGroupSpecs"][0]
    assert "dropped" in result.warnings[0]


@pytest.mark.parametrize(
    ("first", "then"),
    [(cluster(), autoscaled()), (job(SHUTDOWN), job())],
    ids=["autoscaling turned on", "shutdown turned off"],
)
def test_an_edit_that_kueue_refuses_does_not_take_a_workload_out_of_its_queue(first, then):
    using = engine("defaults: {kueue: {queue: q}}")
    assert "cannot keep" in admit(using, then, stored(using, first)).denial
