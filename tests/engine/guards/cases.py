"""For each guard, a case that trips it and a neighbour that does not."""

from tests import builders
from tests.builders import autoscaled, changed, child_of, container, data, pod, service

V2 = "autoscalerOptions: {version: v2}"
V2_ON = builders.group(None, ray="env: [{name: RAY_enable_autoscaler_v2, value: '1'}]")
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


def group(name="workers", change="{}", **more):
    """Make a group that may be autoscaled, because it has a largest size."""
    return builders.group(name, ({"maxReplicas": 9} if name else {}) | data(change), **more)


def cluster(*groups, **more):
    return builders.cluster(*(groups or [group()]), **more)


def job(spec="{}", of=None, **more):
    return builders.job(spec, of or cluster(), **more)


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


def on_head(ray="{}", pod="{}", **more):
    return cluster(head=group(None, ray=ray, pod=pod), **more)


def with_params(text, make=cluster, **more):
    return make(group(change=f"rayStartParams: {{{text}}}", **more))


def of_ray(text):
    return workers(f"rayContainer: {{{text}}}")


def params(text, holder=workers):
    return holder(f"rayStartParams: {{{text}}}")


def head_service(text):
    return heads(f"headService: {{spec: {{{text}}}}}")


def many(count):
    return cluster(*(group(f"g{n}") for n in range(count)))


class Enforced(str):
    """A policy's body that trips its guard only under `enforce`."""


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
    ("minReplicas above", workers("maxReplicas: 2"), cluster(builders.group(change="minReplicas: 3")), cluster(builders.group(change="minReplicas: 2"))),
    ("shrink", workers("maxReplicas: 2"), cluster(builders.group(change="replicas: 3")), cluster(builders.group(change="replicas: 2"))),
    *(
        (f"parameter {name}", workers("resources: {a: '1'}"), cluster(group(change={"rayStartParams": {name: "1"}})), cluster())
        for name in ("num-cpus", "num-gpus", "memory", "resources")
    ),
    ("start parameter labels", workers("rayStartParams: {labels: a=b}"), cluster(), workers("rayStartParams: {node-name: b}")),
    ("Ray 2.45", workers("labels: {a: b}"), on_ray("2.44.1"), on_ray("2.45.0")),
    ("upgradeStrategy", spec("upgradeStrategy: {type: Recreate}"), child_of(job()), cluster()),
    ("in SidecarMode", heads("template: {spec: {restartPolicy: Always}}"), mode("SidecarMode"), mode("HTTPMode")),
    ("named autoscaler", heads("template: {spec: {containers: [{name: autoscaler, image: a}]}}"), autoscaled(), cluster()),
    ("wait-gcs-ready", pods("initContainers: [{name: wait-gcs-ready, image: a}]"), cluster(), pods("initContainers: [{name: a, image: a}]")),
    (
        "the autoscaler's mounts",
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
    ("user name", heads("rayStartParams: {redis-username: a}"), cluster(), heads("rayStartParams: {node-name: a}")),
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
    ("token authentication", spec("authOptions: {mode: token}"), on_head("image: a"), on_head("image: a", spec=NEW)),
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
    ("with hostNetwork", heads("template: {spec: {hostNetwork: true}}"), on_head("ports: [{containerPort: 1, hostPort: 2}]"), on_head("ports: [{containerPort: 1}]")),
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

SIDE_MOUNT = "containers: [{name: side, image: a, volumeMounts: [{name: %s, mountPath: /a}]}]"
WITH_SIDE_MOUNT = {
    "containers": [
        container(),
        {"name": "side", "image": "a", "volumeMounts": [{"name": "shared-mem", "mountPath": "/a"}]},
    ]
}
RESIZES = "resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]"
DEVICE, CLAIM = (
    "volumeDevices: [{name: v, devicePath: /d}]",
    "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]",
)
ON_HOST = "{hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet}"
APP_ARMOR = "container.apparmor.security.beta.kubernetes.io"
API_SERVER = [
    ("would lack", pods(SIDE_MOUNT % "ray-logs"), cluster(), pods(SIDE_MOUNT % "shared-mem")),
    ("would lack", Enforced(pods("volumes: {absent: true}")), cluster(group(pod=CLAIM, ray="volumeMounts: [{name: v, mountPath: /v}]")), with_pod(CLAIM)),
    ("resource claim that", Enforced(pods("resourceClaims: [{name: c, absent: true}]")), cluster(group(pod="resourceClaims: [{name: c, resourceClaimName: c}]", ray="resources: {claims: [{name: c}]}")), with_pod("resourceClaims: [{name: c, resourceClaimName: c}]")),
    ("CPU count", Enforced(of_ray("resources: {absent: true}")), autoscaled(), cluster()),
    ("no longer adds", params("plasma-directory: /p"), with_pod(WITH_SIDE_MOUNT), cluster()),
    ("block device", of_ray(DEVICE), with_pod("volumes: [{name: v, emptyDir: {}}]"), with_pod(CLAIM)),
    ("excludes block devices", pods("hostUsers: false"), cluster(group(pod=CLAIM, ray=DEVICE)), cluster()),
    ("Bidirectional", of_ray("volumeMounts: [{name: v, mountPath: /v, mountPropagation: Bidirectional}]"), with_pod(CLAIM), cluster(group(pod=CLAIM, ray="securityContext: {privileged: true}"))),
    ("same port of the node", pods("containers: [{name: a, image: a, ports: [{containerPort: 8080}]}]"), with_pod(ON_HOST), cluster()),
    *((f"and {name} exclude", pods("hostUsers: false"), with_pod({name: True}), cluster()) for name in ("hostNetwork", "hostPID", "hostIPC")),
    ("network's sysctls", pods("securityContext: {sysctls: [{name: net.core.somaxconn, value: '1'}]}"), with_pod(ON_HOST), with_pod("hostIPC: true")),
    ("semaphores", pods("securityContext: {sysctls: [{name: kernel.sem, value: '1'}]}"), with_pod("hostIPC: true"), with_pod(ON_HOST)),
    ("32 DNS", pods(f"dnsConfig: {{searches: {[f'a{n}' for n in range(33)]}}}"), cluster(), pods("dnsConfig: {searches: [a]}")),
    ("Unmasked", of_ray("securityContext: {procMount: Unmasked}"), cluster(), with_pod("hostUsers: false")),
    ("other operating system", pods("os: {name: windows}"), with_ray("securityContext: {runAsUser: 1}"), cluster()),
    ("hostProcess", pods("securityContext: {windowsOptions: {hostProcess: true}}"), cluster(), with_pod(ON_HOST)),
    ("AppArmor", workers(f"template: {{metadata: {{annotations: {{{APP_ARMOR}/side: runtime/default}}}}}}"), cluster(), with_pod(WITH_SIDE_MOUNT)),
    *(
        (f"can have a {name}", pods(f"initContainers: [{{name: a, {name}: {value}}}]"), with_pod("initContainers: [{name: a, image: a}]"), with_pod("initContainers: [{name: a, image: a, restartPolicy: Always}]"))
        for name, value in {**dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe"), "{tcpSocket: {port: 1}}"), "lifecycle": "{preStop: {sleep: {seconds: 1}}}"}.items()
    ),
    ("rules out restartPolicy: Never", pods("restartPolicy: Never"), with_ray(RESIZES), cluster()),
    ("that KubeRay would set", spec(V2), autoscaled(group(ray=RESIZES)), autoscaled()),
    ("cannot sleep", of_ray("lifecycle: {preStop: {sleep: {seconds: 31}}}"), cluster(), with_pod("terminationGracePeriodSeconds: 31")),
    ("huge pages", pods("containers: [{name: a, image: a, resources: {limits: {hugepages-2Mi: 2Mi}}}]"), cluster(), of_ray("resources: {limits: {hugepages-2Mi: 2Mi}}")),
    ("that KubeRay adds", SWITCH, on_head(pod="resources: {limits: {cpu: 1}}"), on_head(pod="resources: {limits: {cpu: 1500m}}")),
    ("privileged", spec("autoscalerOptions: {securityContext: {allowPrivilegeEscalation: false}}"), autoscaled(spec="autoscalerOptions: {securityContext: {privileged: true}}"), autoscaled()),
    ("priority of its own", pods("priorityClassName: high"), with_pod("priority: 0"), cluster()),
    ("overhead of its own", pods("runtimeClassName: kata"), with_pod("overhead: {cpu: 1}"), cluster()),
    ("adds 8080 as metrics", heads("rayContainer: {ports: [{name: other, containerPort: 8080}]}"), on_head("ports: [{name: gcs, containerPort: 6379}]"), on_head("ports: [{name: metrics, containerPort: 9090}]")),
    ("five defaults", head_service("ports: [{name: a, port: 8265}]"), cluster(), head_service("ports: [{name: a, port: 80}]")),
    *(
        (name, head_service(f"{name}: {value}"), cluster(), cluster(head=group(None, "{serviceType: LoadBalancer, headService: {spec: {externalTrafficPolicy: Local}}}")))
        for name, value in {"loadBalancerClass": "a", "loadBalancerSourceRanges": "[192.0.2.0/24]", "allocateLoadBalancerNodePorts": "false", "healthCheckNodePort": 30000}.items()
    ),
    ("reached from outside", head_service("externalTrafficPolicy: Local"), cluster(), cluster(head=group(None, "serviceType: NodePort"))),
    ("a nodePort", head_service("ports: [{name: a, port: 80, nodePort: 30000}]"), cluster(), cluster(head=group(None, "serviceType: NodePort"))),
    ("headless", head_service("clusterIP: None"), cluster(head=group(None, "serviceType: NodePort")), cluster()),
    ("dual-stack", head_service("ipFamilies: [IPv4, IPv6]"), cluster(), head_service("ipFamilies: [IPv4]")),
    ("must start with", head_service("clusterIPs: [None]"), cluster(), head_service("clusterIPs: [None], clusterIP: None")),
]  # fmt: skip

NON_ROOT = pods("securityContext: {runAsNonRoot: true, runAsUser: 1000}")
KUBELET = [
    ("runs as user 0", NON_ROOT, with_pod("securityContext: {runAsUser: 0}"), cluster()),
    ("runs as user 0", NON_ROOT, with_pod("initContainers: [{name: a, image: a, securityContext: {runAsUser: 0}}]"), with_ray("securityContext: {runAsUser: 0, runAsNonRoot: false}")),
    ("runs as user 0", spec("autoscalerOptions: {securityContext: {runAsNonRoot: true}}"), autoscaled(head=group(None, pod="securityContext: {runAsUser: 0}")), autoscaled()),
    ("imagePullPolicy: Never", Enforced("imageMirrors: {docker.io/: a.example.com/}"), with_ray("imagePullPolicy: Never"), with_ray("{imagePullPolicy: Never, image: localhost/a}")),
]  # fmt: skip

TOKEN, GPUS = spec("authOptions: {mode: token}"), "resources: {limits: {nvidia.com/gpu: 8}}"
ONLY_REQUEST = {"image": "example.com/own:1", "resources": {"limits": None, "requests": {"cpu": 1}}}
CAP = "resources: {limits: {%s: {atMost: %s}}}"
RAY = [
    ("CPU count", SWITCH, cluster(group(change="resources: {cpu: '1'}", ray={"resources": None})), cluster(group(change="resources: {CPU: '1'}", ray={"resources": None}))),
    ("version is unknown", SWITCH, on_head(ONLY_REQUEST), on_head(ONLY_REQUEST, spec=NEW)),
    ("without limit", SWITCH, builders.cluster(), cluster()),
    *((f"unless {name} is", params(f"{name}: $N"), autoscaled(), cluster()) for name in ("num-cpus", "num-gpus", "memory")),
    ("whole numbers", params("""resources: "'{\\"a\\": 0.5}'" """), autoscaled(), cluster()),
    ("ServiceAccount token", heads("template: {spec: {automountServiceAccountToken: false}}"), autoscaled(), cluster()),
    ("no such parameter", params("unheard-of: a"), cluster(), on_ray("2.99.0")),
    ("no such parameter", params("object-spilling-directory: /a"), on_ray("2.44.1"), cluster()),
    ("only the head", params("include-dashboard: 'false'"), cluster(), params("include-dashboard: 'false'", heads)),
    ("same port", params("dashboard-port: '10005'", heads), cluster(), params("dashboard-port: '8266'", heads)),
    ("num-gpus would be above", Enforced(of_ray(CAP % ("nvidia.com/gpu", 2))), with_params("num-gpus: '8'", ray=GPUS), with_params("num-gpus: '2'", ray=GPUS)),
    ("GPU would be above", workers("resources: {GPU: '9'}"), with_ray(GPUS), workers("resources: {GPU: '8'}")),
    *(
        (f"{name} would be above", Enforced(of_ray(CAP % ("memory", "1Gi"))), with_params(f"{name}: '2000000000'"), with_params(f"{name}: '1000000000'"))
        for name in ("memory", "object-store-memory")
    ),
    ("resources.memory would be above", workers("resources: {memory: 3Gi}"), cluster(), workers("resources: {memory: 2Gi}")),
    ("num-cpus would be above", Enforced(of_ray(CAP % ("cpu", 2))), with_params("num-cpus: '4'", ray="resources: {limits: {cpu: 4}}"), with_params("num-cpus: '2'", ray="resources: {limits: {cpu: 4}}")),
    ("CPU would be above", of_ray("resources: {limits: {cpu: 2}}"), cluster(group(change="resources: {CPU: '4'}", ray={"resources": None})), with_ray({"resources": None})),
    ("CPU left", params("num-cpus: '0'", heads), cluster(spec={"workerGroupSpecs": None}), cluster()),
    ("CPU left", "groups: [{rayStartParams: {num-cpus: '0'}}]", cluster(), params("num-cpus: '0'")),
    ("a worker cannot resolve", pods("hostNetwork: true"), cluster(), pods(ON_HOST[1:-1])),
    ("the image is older", TOKEN, on_ray("2.51.0", spec=NEW), on_ray("2.52.0", spec=NEW)),
    ("would override authOptions", TOKEN, with_ray("env: [{name: RAY_AUTH_MODE, value: disabled}]"), with_ray("env: [{name: RAY_AUTH_MODE, value: token}]")),
    ("never made", Enforced(spec("authOptions: {mode: disabled}")), changed(mode("SidecarMode"), TOKEN), changed(mode("HTTPMode"), TOKEN)),
    ("and no token", of_ray("env: [{name: RAY_AUTH_MODE, value: token}]"), cluster(), with_ray("env: [{name: RAY_AUTH_TOKEN, value: a}]")),
    ("mount of gcs-storage", spec(ROCKS), on_head("volumeMounts: [{name: gcs-storage, mountPath: /a}]"), cluster()),
    ("beside a claimName", spec("gcsFaultToleranceOptions: {storage: {claimName: c}}"), cluster(spec="gcsFaultToleranceOptions: {backend: rocksdb, storage: {storageClassName: ''}}"), cluster(spec=ROCKS)),
]  # fmt: skip

QUEUE = "kueue: {queue: q}"
KUEUE = [
    ("submitter pod", QUEUE, job(SHUTDOWN, many(17)), job(f"{{{SHUTDOWN}, submissionMode: HTTPMode}}", many(17))),
    ("DNS label of its own", QUEUE, cluster(group("gpu.a100")), cluster(group("GPU"))),
    ("MultiKueue", QUEUE, autoscaled(spec="managedBy: kueue.x-k8s.io/multikueue"), cluster(spec="managedBy: kueue.x-k8s.io/multikueue")),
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
    ("not elastic", f"metadata: {{{QUEUED}}}", job(SHUTDOWN, autoscaled()), job(SHUTDOWN)),
    ("the submitter cannot resolve", spec("submitterPodTemplate: {spec: {dnsPolicy: Default}}"), job(), SUBMITTER),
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
    for kind, rows in {
        "RayCluster": [*CLUSTERS, *API_SERVER, *KUBELET, *RAY, *KUEUE],
        "RayJob": JOBS,
        "Pod": PODS,
    }.items()
    for row in rows
]
