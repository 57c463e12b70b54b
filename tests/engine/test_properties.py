"""The five promises, over seeded random policies, clusters and edits."""

import copy
import json
import random

import pytest

from tests.builders import (
    RECORD,
    admit,
    changed,
    cluster,
    container,
    data,
    defaulted,
    engine,
    group,
    head,
    pod_spec,
    policy,
    ray,
    stored,
)

GROUP_PARTS = [
    "maxReplicas: %d",
    "idleTimeoutSeconds: %d",
    "labels: {zone: z%d}",
    "resources: {custom: '%d'}",
    "rayStartParams: {num-cpus: '%d'}",
    "rayStartParams: {node-name: '${group}-${labels:team|none}-%d'}",
    "template: {metadata: {labels: {cost: c%d}}}",
    "template: {spec: {nodeSelector: {pool: p%d}}}",
    "template: {spec: {nodeSelector: {k8s/zone: z%d}}}",
    "template: {spec: {restartPolicy: OnFailure, hostname: h%d}}",
    "template: {spec: {tolerations: [{key: t%d, operator: Exists}]}}",
    "template: {spec: {volumes: [{name: v%d, emptyDir: {}}]}}",
    "template: {spec: {containers: [{name: log, image: 'log:%d', resources: {limits: {memory: 1024Mi}}}]}}",
    "template: {spec: {containers: [{name: '*', env: [{name: ALL, value: '%d'}]}]}}",
    "rayContainer: {env: [{name: A, value: '%d'}, {name: B, value: b}]}",
    "rayContainer: {volumeMounts: [{name: v%d, mountPath: /data}]}",
    "rayContainer: {resources: {limits: {ephemeral-storage: %dGi}}}",
    "rayContainer: {resources: {requests: {ephemeral-storage: %dGi}}}",
    "rayContainer: {envFrom: [{secretRef: {name: s%d}}, {configMapRef: {name: '${name}'}}]}",
    "rayContainer: {ports: [{name: agent, containerPort: 700%d}]}",
    "template: {spec: {containers: [{name: '*', securityContext: {capabilities: {drop: [C%d]}}}]}}",
    "template: {spec: {securityContext: {supplementalGroups: [%d]}}}",
    "template: {spec: {dnsConfig: {options: [{name: ndots, value: '%d'}]}}}",
    "template: {spec: {tolerations: [{key: t1, value: v%d}]}}",
    "template: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
    "{nodeSelectorTerms: [{matchExpressions: [{key: k8s/zone, operator: In, values: [z%d]}]}]}}}}}",
]
REMOVALS = [
    "template: {spec: {nodeSelector: {pool: {absent: true}}, tolerations: [{key: t%d, absent: true}]}}",
    "template: {spec: {securityContext: {supplementalGroups: [{value: %d, absent: true}]}}}",
    "template: {spec: {volumes: [{name: v%d, absent: true}]}}",
    "rayContainer: {env: [{name: A, absent: true}, {name: B, value: '%d'}]}",
]
SELECTS = [
    "{}",
    "{role: worker}",
    "{role: head}",
    "{names: [a, b]}",
    "{autoscaling: true}",
    "{nodeLabels: [pool]}",
]
CLUSTER_PARTS = [
    "metadata: {labels: {team: t%d}}",
    "metadata: {annotations: {note: '${name}-%d'}}",
    "spec: {enableInTreeAutoscaling: true, rayVersion: 2.5%d.0}",
    "spec: {autoscalerOptions: {idleTimeoutSeconds: %d}}",
    "spec: {autoscalerOptions: {version: v2, env: [{name: E%d}]}}",
    "spec: {autoscalerOptions: {resources: {limits: {memory: %dGi}}}}",
    "scheduler: {name: volcano, queue: q%d}",
    "scheduler: {name: yunikorn, queue: q%d}",
    "scheduler: {name: koordinator, priorityClassName: p%d}",
    "kueue: {queue: q%d}",
    "labelSelectors: [{rayLabel: zone, nodeLabel: k8s/zone, tolerations: [{key: z%d, operator: Exists}]}]",
]
AUTHOR_PARTS = [
    *(
        part
        for part in GROUP_PARTS
        if "containers" not in part and "$" not in part and "rayContainer" not in part
    ),
    "template: {spec: {containers: {0: {envFrom: [{secretRef: {name: s%d}}]}}}}",
    "replicas: %d",
    "minReplicas: %d",
    "template: {spec: {containers: {0: {env: [{name: OWN}, {name: A, value: own%d}]}}}}",
    "template: {spec: {containers: {0: {resources: {requests: {ephemeral-storage: %dGi}}}}}}",
]


def some(rng, parts, most):
    whole = {}
    for part in rng.sample(parts, rng.randint(0, most)):
        whole = changed(whole, part % rng.randint(1, 4))
    return whole


def body(rng, parts=GROUP_PARTS):
    entries = []
    for _ in range(rng.randint(0, 3)):
        entry, select = some(rng, parts, 3), data(rng.choice(SELECTS))
        if entry and not (
            select == {"role": "head"} and entry.keys() & {"maxReplicas", "idleTimeoutSeconds"}
        ):
            entries.append(entry | {"select": select})
    whole = {}
    for part in rng.sample(CLUSTER_PARTS, rng.randint(0, 4)):
        part = data(part % rng.randint(1, 4))
        whole = whole | part if "scheduler" in part else changed(whole, part)
    return whole | {"groups": entries}


def defaults(rng):
    return [
        policy({"defaults": body(rng)}, f"d{index}", priority=rng.randint(0, 1))
        for index in range(rng.randint(1, 3))
    ]


def enforcing(rng):
    sections = [
        body(rng, GROUP_PARTS + REMOVALS),
        {"imageMirrors": {"rayproject/": f"m{rng.randint(1, 2)}.io/rayproject/"}},
    ]
    return [policy({"enforce": rng.choice(sections)}, "e")] if rng.random() < 0.6 else []


def author_group(rng, name):
    result = group(name)
    for part in rng.sample(AUTHOR_PARTS, rng.randint(0, 3)):
        result = changed(result, part % rng.randint(1, 4))
    if rng.random() < 0.2:
        pod_spec(result)["containers"].append(container("log"))
    return result


def manifest(rng):
    groups = [author_group(rng, name) for name in rng.sample("abcd", rng.randint(1, 3))]
    spec = rng.choice(["{}", "enableInTreeAutoscaling: true", "enableInTreeAutoscaling: false"])
    return cluster(*groups, spec=spec, metadata=rng.choice(["{}", "labels: {team: own}"]))


def contains(result, written):
    """Whether every value of the author's is still there, with lists in their order."""
    if isinstance(written, dict):
        return isinstance(result, dict) and all(
            key in result and contains(result[key], value) for key, value in written.items()
        )
    if isinstance(written, list):
        rest = iter(result)
        return all(any(contains(item, own) for item in rest) for own in written)
    return result == written


def complaints(document):
    """A second opinion on what KubeRay or the API server would refuse, as far as these parts can cause it."""
    spec = document["spec"]
    is_v2 = spec.get("autoscalerOptions", {}).get("version") == "v2"
    for each in (head(document), *spec["workerGroupSpecs"]):
        pod, amounts = pod_spec(each), ray(each)["resources"]
        request, limit = (amounts.get(side, {}).get("ephemeral-storage") for side in ("requests", "limits"))
        volumes = {volume["name"] for volume in pod.get("volumes", [])}
        found = {
            "range": each.get("minReplicas", 0) > each.get("maxReplicas", 9),
            "idle": "idleTimeoutSeconds" in each and not is_v2,
            "restart": is_v2
            and spec.get("enableInTreeAutoscaling")
            and pod.get("restartPolicy", "Never") != "Never",
            "resources": each.get("resources") and "num-cpus" in each.get("rayStartParams", {}),
            "limit": request and limit and request > limit,
            "mount": any(mount["name"] not in volumes for mount in ray(each).get("volumeMounts", [])),
            "image": not all("image" in one for one in pod["containers"]),
        }
        yield from ((each.get("groupName"), name) for name, holds in found.items() if holds)


@pytest.mark.parametrize("seed", range(300))
def test_defaults_change_nothing_of_the_authors_and_break_nothing(seed):
    rng = random.Random(seed)
    policies, written = defaults(rng), manifest(rng)
    result = stored(engine(*policies), written)
    assert contains(result, written)
    assert set(complaints(result)) <= set(complaints(defaulted(written)))
    assert stored(engine(*reversed(policies)), written) == result


@pytest.mark.parametrize("seed", range(300))
def test_enforce_denies_or_breaks_nothing_and_a_reapply_changes_nothing(seed):
    rng = random.Random(seed)
    using, written = engine(*defaults(rng), *enforcing(rng)), manifest(rng)
    if denial := admit(using, written).denial:
        assert denial.startswith("policy e: cannot enforce")
        return
    result = changed(stored(using, written), {"spec": {"suspend": None}})
    assert set(complaints(result)) <= set(complaints(defaulted(written)))
    later = engine(*defaults(rng), *enforcing(rng))
    assert stored(later, written, result) == result
    relabelled = changed(result, "metadata: {labels: {other: label}}")
    assert admit(later, relabelled, result).outcome.patch == []


def by_name(document):
    return {"": head(document)} | {each["groupName"]: each for each in document["spec"]["workerGroupSpecs"]}


def strict(most, tenant):
    enforce = {
        "groups": [
            {"maxReplicas": {"atMost": most}, "template": {"spec": {"nodeSelector": {"tenant": tenant}}}}
        ]
    }
    return policy({"match": {"selector": {"matchLabels": {"strict": "yes"}}}, "enforce": enforce}, "strict")


def author_edit(rng, document):
    """Make one edit, and return the names of the groups that it touches."""
    groups = document["spec"]["workerGroupSpecs"]
    target = rng.choice(groups)
    free = sorted(set("abcdef") - {each["groupName"] for each in groups})
    match rng.choice(["add", "remove", "shuffle", "cap", "tenant", "label", "forge", "nothing"]):
        case "add" if free:
            groups.insert(rng.randint(0, len(groups)), group(free[0]))
            return {free[0]}
        case "remove" if len(groups) > 1:
            groups.remove(target)
        case "shuffle":
            rng.shuffle(groups)
        case "cap":
            target["maxReplicas"] = rng.randint(5, 30)
            return {target["groupName"]}
        case "tenant":
            pod_spec(target).setdefault("nodeSelector", {})["tenant"] = rng.choice(["own", "t1"])
            return {target["groupName"]}
        case "label":
            document["metadata"].setdefault("labels", {})["strict"] = rng.choice(["yes", "no"])
        case "forge":
            entries = '{"policy":"strict","path":["metadata","labels","strict"],"value":"yes"}'
            forged = f'{{"version":1,"for":"ml/train","sets":[{{"in":["object"],"entries":[{entries}]}}]}}'
            document["metadata"].setdefault("annotations", {})[RECORD] = forged
    return set()


def is_strict(document):
    return document["metadata"].get("labels", {}).get("strict") == "yes"


@pytest.mark.parametrize("seed", range(100))
def test_edits_by_author_and_admin_change_only_what_they_touch_and_never_get_past_enforce(seed):
    rng = random.Random(seed)
    most, tenant = 10, "t1"
    using = engine(*defaults(rng), strict(most, tenant))
    written = cluster(group("a"), group("b"), spec="enableInTreeAutoscaling: true")
    live = changed(stored(using, written), {"spec": {"suspend": None}})
    edited_live = set()
    for _ in range(15):
        if rng.random() < 0.4:
            most, tenant = rng.randint(5, 20), f"t{rng.randint(1, 3)}"
            using = engine(*defaults(rng), strict(most, tenant))
        if rng.random() < 0.5:  # kubectl replace, which also undoes earlier edits of the live object
            touched, sent = author_edit(rng, written) | edited_live, written
            edited_live = set()
        else:  # kubectl edit
            sent = copy.deepcopy(live)
            touched = author_edit(rng, sent)
            edited_live |= touched
        result = stored(using, sent, live)

        before, newly_strict = by_name(live), is_strict(result) and not is_strict(live)
        for name, now in by_name(result).items():
            was = before.get(name)
            if was and name not in touched and not newly_strict:
                assert now == was
            if is_strict(result):
                held = was if was and not newly_strict else {"template": {"spec": {}}}
                assert pod_spec(now)["nodeSelector"]["tenant"] in (
                    tenant,
                    pod_spec(held).get("nodeSelector", {}).get("tenant"),
                )
                assert not name or now["maxReplicas"] <= most or now["maxReplicas"] == held.get("maxReplicas")
        assert result["spec"].get("autoscalerOptions") == live["spec"].get("autoscalerOptions")
        live = result


@pytest.mark.parametrize("seed", range(100))
def test_a_resource_whose_keys_the_api_server_has_sorted_does_what_its_file_does(seed):
    rng = random.Random(seed)
    policies, written = [*defaults(rng), *enforcing(rng)], manifest(rng)
    as_stored = json.loads(json.dumps(policies, sort_keys=True))
    assert admit(engine(*as_stored), written) == admit(engine(*policies), written)


def own_group(rng, name):
    return changed(
        author_group(rng, name), some(rng, [each for each in AUTHOR_PARTS if "replicas" not in each], 4)
    )


@pytest.mark.parametrize("seed", range(60))
def test_after_any_history_applying_the_manifest_again_changes_nothing(seed):
    rng = random.Random(seed)

    def some_engine():
        plain = [each for each in (*defaults(rng), *enforcing(rng)) if "kueue" not in str(each)]
        return engine(*plain, policy({"enforce": {"groups": [changed({}, rng.choice(REMOVALS) % 1)]}}, "r"))

    using, written, live = some_engine(), cluster(own_group(rng, "a")), None
    for _ in range(8):
        step = rng.choice(["policy", "edit", "edit", "refresh", "restore", "read back"]) if live else "edit"
        using = some_engine() if step == "policy" else using
        sent, old = cluster(own_group(rng, "a")) if step == "edit" else written, live
        if step == "refresh":
            sent = changed(live, "metadata: {annotations: {raypolicy.io/refresh: now}}")
        elif step in ("restore", "read back"):
            sent, old = changed(live, "metadata: {labels: {read: back}}"), None if step == "restore" else live
        if admit(using, sent, old).denial:
            continue
        result = stored(using, sent, old)
        if step == "read back":
            assert result["spec"] == live["spec"]
        written = sent if step == "edit" else written
        if admit(using, written, result).denial:
            return
        live = stored(using, written, result)
        assert step in ("refresh", "restore") or live["spec"] == result["spec"]
        assert stored(some_engine(), written, live)["spec"] == live["spec"]
