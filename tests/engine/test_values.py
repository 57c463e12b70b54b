"""`{cel: …}`, `${rayVersion}` and `${user}`, and the variables that CEL sees."""

import json

import pytest

from tests.builders import (
    RECORD,
    admit,
    changed,
    child_of,
    cluster,
    engine,
    group,
    head,
    job,
    pod,
    pod_spec,
    policy,
    ray,
    stored,
    worker,
)
from tests.policy.test_requirements import only_problem

STORE = {"object-store-memory": {"cel": "string(int(group.resources.memory * 0.25))"}}
SIZED_STORE = {"defaults": {"groups": [{"select": {"role": "worker"}, "rayStartParams": STORE}]}}
CREATOR = "raypolicy.io/creator"


def with_memory(memory, name="workers"):
    return group(name, ray={"resources": {"limits": {"memory": memory}}})


def store_of(document, index=0):
    return int(worker(document, index)["rayStartParams"]["object-store-memory"]) / 2**30


def annotated(value, section="defaults"):
    return {section: {"metadata": {"annotations": {"a": value}}}}


def annotation(document):
    return document["metadata"]["annotations"].get("a")


def test_each_group_gets_its_own_value():
    result = stored(engine(SIZED_STORE), cluster(with_memory("8Gi", "a"), with_memory("64Gi", "b")))
    assert (store_of(result, 0), store_of(result, 1)) == (2, 16)


def test_a_value_sees_what_other_policies_make_of_the_group():
    cap = "enforce: {groups: [{rayContainer: {resources: {limits: {memory: {atMost: 16Gi}}}}}]}"
    assert store_of(stored(engine(SIZED_STORE, cap), cluster(with_memory("64Gi")))) == 4


@pytest.mark.parametrize("round_trip", [False, True])
def test_it_is_derived_again_by_the_expression_of_its_day(round_trip):
    manifest = cluster(with_memory("8Gi"))
    first = stored(engine(SIZED_STORE), manifest)
    later = engine(json.loads(json.dumps(SIZED_STORE).replace("0.25", "0.5")))
    sent = changed(first if round_trip else manifest, "metadata: {labels: {a: b}}")
    assert stored(later, sent, first)["spec"] == first["spec"]
    ray(worker(sent))["resources"]["limits"]["memory"] = "16Gi"
    assert store_of(stored(later, sent, first)) == 4


def test_a_later_edit_of_the_namespace_does_not_reach_a_running_cluster():
    text = "namespaceObject.metadata.labels.tier + '-' + object.metadata.labels.team"
    using = engine(annotated({"cel": text}))
    first = stored(using, cluster(metadata="labels: {team: a}"), labels={"tier": "gold"})
    second = stored(using, cluster(metadata="labels: {team: b}"), first, labels={"tier": "tin"})
    assert (annotation(first), annotation(second)) == ("gold-a", "gold-b")


def test_ray_is_the_cluster_as_its_author_wrote_it_however_often_it_is_applied():
    using = engine(annotated({"cel": "ray.max.pods"}), "enforce: {groups: [{maxReplicas: {atMost: 3}}]}")
    first = stored(using, cluster(group(change="maxReplicas: 9")))
    second = stored(using, changed(first, "metadata: {labels: {a: b}}"), first)
    assert annotation(first) == annotation(second) == "10"


def test_each_container_gets_its_own_value():
    threads = {"name": "THREADS", "value": {"cel": "quantity(container.resources.limits.cpu) * 2.0"}}
    using = engine(
        {"match": {"kind": "Pod"}, "defaults": {"spec": {"containers": [{"name": "*", "env": [threads]}]}}}
    )
    containers = [
        {"name": name, "image": "i", "resources": {"limits": {"cpu": cpu}}}
        for name, cpu in (("a", 4), ("b", "250m"))
    ]
    result = stored(using, pod({"containers": containers}))
    assert [each["env"][0]["value"] for each in result["spec"]["containers"]] == ["8", "0.5"]


def test_a_result_takes_its_fields_type_and_works_in_a_bound():
    limit = {"atMost": {"cel": "int(8.0 / group.resources.cpu) / group.hosts"}}
    flag = {"spec": {"hostIPC": {"cel": "group.name == 'workers' && !ray.autoscaling"}}}
    using = engine(
        {"enforce": {"groups": [{"select": {"role": "worker"}, "maxReplicas": limit, "template": flag}]}}
    )
    result = worker(stored(using, cluster(group(change="numOfHosts: 2"))))
    assert (result["maxReplicas"], pod_spec(result)["hostIPC"]) == (4, True)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("'not a label'", "must be a label value"),
        ("object.metadata.labels.missing", "its expression failed"),
        ("dyn(null)", "gave null"),
        ("1.0 / 0.0", "it gave inf"),
    ],
)
def test_a_bad_result_leaves_a_default_out_and_denies_under_enforce(text, reason):
    body = {"metadata": {"labels": {"a": {"cel": text}}}}
    result = admit(engine({"defaults": body}), cluster())
    assert result.outcome.patch == [] and reason in result.warnings[0]
    assert reason in admit(engine({"enforce": body}), cluster()).denial


def test_a_result_stays_text():
    using = engine(annotated({"cel": "object.metadata.annotations.b + {'k': '|${name}%7B'}.k"}))
    assert (
        annotation(stored(using, cluster(metadata="annotations: {b: '${namespace}'}")))
        == "${namespace}|${name}%7B"
    )


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (annotated({"cel": "1 +"}), "spec.defaults.metadata.annotations.a.cel: invalid CEL"),
        (annotated({"cel": "[1]"}), "must give one string, number or boolean"),
        (annotated({"cel": 1}), "alone, with the expression in quotes"),
        (annotated({"cel": "group.name"}), "a group only under groups"),
        (annotated({"cel": "request.uid"}), "use ${user}"),
        (annotated({"cel": "object.spec.workerGroupSpecs[0].replicas"}), "reads replicas"),
        (annotated("${cel:1}"), "write {cel: EXPRESSION}"),
        (
            "defaults: {groups: [{maxReplicas: {cel: 'size(container.name)'}}]}",
            "only in a container's fields",
        ),
        ("defaults: {groups: [{maxReplicas: {cel: group.maxReplica}}]}", "did you mean maxReplicas?"),
        ("match: {namespaces: [{cel: \"'a'\"}]}", "cel does not work in this field"),
    ],
)
def test_a_mistake_is_a_load_error(spec, expected):
    assert expected in only_problem(policy(spec))


def test_a_label_may_be_named_cel():
    assert stored(engine("defaults: {metadata: {labels: {cel: a}}}"), cluster())["metadata"]["labels"] == {
        "cel": "a"
    }


def test_the_record_has_no_template_that_the_last_release_cannot_read():
    using = engine(SIZED_STORE, annotated("${rayVersion} ${user}"))
    record = json.loads(stored(using, cluster(), user="ada")["metadata"]["annotations"][RECORD])
    entries = [entry for each in record["sets"] for entry in each["entries"]]
    assert [("value" in entry, "formula" in entry, "template" in entry) for entry in entries] == [
        (True, True, False)
    ] * 2


def test_a_value_that_is_too_costly_to_derive_again_stays():
    long = " + ".join(["size('" + "a" * 200 + "')"] * 15)
    manifest = cluster(metadata="labels: {team: a}")
    using = engine(annotated({"cel": f"size(object.metadata.labels.team) + {long}"}))
    first = stored(using, manifest)
    assert annotation(stored(using, changed(manifest, "metadata: {labels: {a: b}}"), first)) == "3001"


def test_the_ray_variable():
    gpus = group(
        "gpus",
        "{minReplicas: 1, maxReplicas: 3, numOfHosts: 2, replicas: 2}",
        ray="resources: {limits: {nvidia.com/gpu: 4}}",
    )
    facts = [
        "ray.version == '2.56.0' && ray.autoscaling",
        "ray.groups.map(g, g.name) == ['headgroup', 'gpus'] && ray.workers == [ray.groups[1]]",
        "ray.head.resources == {'cpu': 1.5, 'memory': quantity('2560Mi')}",
        "cel.bind(g, ray.workers[0], [g.minReplicas, g.maxReplicas, g.hosts] == [1, 3, 2])",
        "ray.workers[0].containers[0].name == 'ray'",
        "[ray.min['nvidia.com/gpu'], ray.max['nvidia.com/gpu']] == [8.0, 24.0]",
        "[ray.min.pods, ray.max.pods] == [3.0, 7.0]",
    ]
    of_cluster = cluster(gpus, spec="enableInTreeAutoscaling: true")
    for kind, document in (("RayCluster", of_cluster), ("RayJob", job(of=of_cluster))):
        for fact in facts:
            using = engine({"match": {"kind": kind, "conditions": [fact]}} | annotated("yes"))
            assert annotation(stored(using, document)) == "yes", fact


def test_ray_version_follows_the_head_image():
    using = engine(annotated("${rayVersion|none}"))
    first = stored(using, cluster())
    upgraded = cluster(head=group(None, ray="image: rayproject/ray:2.57.1-gpu"))
    assert (annotation(first), annotation(stored(using, upgraded, first))) == ("2.56.0", "2.57.1")
    assert annotation(stored(using, cluster(head=group(None, ray="image: own:1")))) == "none"


STAMP = "enforce: {groups: [{template: {metadata: {annotations: {a: '${user|unknown}'}}}}]}"


def stamps(document):
    return {annotation(each["template"]) for each in (head(document), *document["spec"]["workerGroupSpecs"])}


def test_the_user_is_the_creator_whoever_edits_later():
    using, forged = engine(STAMP), {"annotations": {CREATOR: "grace"}}
    first = stored(using, cluster(metadata=forged), user="ada")
    grown = stored(using, cluster(group(), group("more"), metadata=forged), first, user="grace")
    refresh = changed(grown, "metadata: {annotations: {raypolicy.io/refresh: now}}")
    assert stamps(first) == stamps(grown) == stamps(stored(using, refresh, grown, user="lin")) == {"ada"}


def test_a_jobs_cluster_names_the_jobs_creator_only_if_kuberay_made_it():
    using = engine(STAMP)
    child = child_of(stored(using, job(), user="ada"))
    assert stamps(stored(using, child, user="kuberay", by_operator=True)) == {"ada"}
    assert stamps(stored(using, child, user="grace")) == {"grace"}


def test_nobody_becomes_the_creator_of_an_older_cluster():
    older = stored(engine(), cluster(), user="ada")
    edited = stored(engine(STAMP), cluster(group(), group("more")), older, user="grace")
    assert annotation(worker(edited, 1)["template"]) == "unknown"


def test_no_creator_is_stamped_unless_a_policy_asks():
    result = stored(
        engine(annotated("x"), "{match: {namespaces: [other]}, " + STAMP + "}"), cluster(), user="ada"
    )
    assert CREATOR not in result["metadata"]["annotations"]
