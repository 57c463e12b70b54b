"""`require`, `warn` and exceptions, as an author meets them: mutation first, and then validation."""

import json

import pytest

from tests.builders import (
    admit,
    changed,
    child_of,
    cluster,
    container,
    data,
    defaulted,
    engine,
    group,
    job,
    pod,
    policy,
    service,
    worker,
)
from tests.policy.test_requirements import exception
from webhook.documents import timestamps
from webhook.engine import Request
from webhook.workloads import parents
from webhook.workloads.namespaces import Namespace

GPU = "nvidia.com/gpu"
FOREIGN = "other.example.org/tool:1"


def judged(using, document, old=None, *, annotations=None, namespace="ml", **request):
    """Return the mutated object, and what validation makes of it."""
    mutated = admit(using, document, old, annotations=annotations, namespace=namespace, **request)
    assert mutated.denial is None
    where = Namespace(namespace, {}, annotations or {})
    return mutated.object, using.validate(Request(mutated.object, where, old, **request))


def denial(using, document, old=None, **request):
    return judged(using, document, old, **request)[1].denial or ""


def requiring(block, **spec):
    return engine({"require": data(block)} | spec)


def gpus(name="workers", each=1, **fields):
    return group(name, {"maxReplicas": 2} | fields, ray={"resources": {"limits": {GPU: each}}})


def running(image):
    return cluster(head=group(None, ray={"image": image}))


def cron_job(of=None, metadata="{}"):
    spec = {"schedule": "0 * * * *", "jobTemplate": job(of=of)["spec"]}
    return cluster(metadata=metadata) | {"kind": "RayCronJob", "spec": spec}


NO_GPU_HEAD = {
    "name": "head",
    "check": f"!('{GPU}' in ray.head.resources)",
    "message": "Not on ${name}'s head.",
}

KEYS = [
    (
        "rayVersion: '>=2.49'",
        cluster(),
        running("rayproject/ray:2.40.0"),
        "Ray is 2.40.0, and must be >=2.49",
    ),
    ("rayVersion: '>=2.49'", cluster(), running("own:3"), "its version is unknown; set rayVersion"),
    ("labels: [team]", cluster(metadata="labels: {team: a}"), cluster(), "the label team is required"),
    ("labels: [team]", cluster(metadata="labels: {team: a}"), cluster(metadata="labels: {team: ''}"), "team"),
    (
        "images: {from: ['rayproject/*']}",
        cluster(),
        running(FOREIGN),
        "the head must come from rayproject/*",
    ),
    ("images: {notTags: [latest]}", running("a@sha256:0"), running("a"), "must not have the tag latest"),
    (
        f"totals: {{{GPU}: 16}}",
        cluster(gpus(each=2, numOfHosts=4)),
        cluster(gpus(each=2, numOfHosts=4), gpus("more", maxReplicas=1)),
        f"{GPU} can reach 17 (group workers: maxReplicas 2 x 4 hosts x 2, group more: 1)",
    ),
    (
        f"totals: {{{GPU}: 16}}",
        cluster(group("cpus"), gpus()),
        cluster(group("cpus"), gpus(maxReplicas=None)),
        "can grow without end, and the limit is 16; set maxReplicas in group workers",
    ),
    ("totals: {pods: 3}", cluster(gpus()), cluster(gpus(maxReplicas=3)), "pods can reach 4"),
    (
        {"rules": [NO_GPU_HEAD]},
        cluster(gpus()),
        cluster(head=gpus(None, maxReplicas=None)),
        "Not on train's head",
    ),
]


@pytest.mark.parametrize(("block", "good", "bad", "reason"), KEYS)
def test_each_key_passes_one_object_and_denies_another(block, good, bad, reason):
    using = requiring(block)
    passed = judged(using, good)[1]
    assert (passed.denial, passed.warnings, passed.results) == (None, [], (("p", "met"),))
    assert reason in denial(using, bad)


@pytest.mark.parametrize(("block", "good", "bad", "reason"), KEYS)
def test_warn_and_audit_mode_only_report(block, good, bad, reason):
    warned = judged(engine({"warn": data(block)}), bad)[1]
    audited = judged(requiring(block, mode="Audit"), bad)[1]
    assert (warned.denial, warned.results, audited.denial) == (None, (("p", "warned"),), None)
    assert reason in warned.warnings[0] and not warned.audited
    assert reason in audited.audited[0] and audited.warnings == audited.audited


def test_one_denial_lists_everything_with_whom_to_ask():
    first = {"require": {"labels": ["a", "b"]}, "description": "For\nbilling.", "contact": "#help"}
    assert denial(engine(first, "require: {rayVersion: '>=3'}"), cluster()) == (
        "policy p: the label a is required; add it under metadata.labels; "
        "the label b is required; add it under metadata.labels [For billing. Contact: #help]; "
        "policy p1: Ray is 2.56.0, and must be >=3"
    )


SIDECAR = container("side", image=FOREIGN)


@pytest.mark.parametrize(
    "document",
    [
        cluster(group(pod={"initContainers": [SIDECAR]})),
        cluster(group(pod={"containers": [container(), SIDECAR]})),
        cluster(group(pod={"volumes": [{"name": "model", "image": {"reference": FOREIGN}}]})),
        cluster(spec={"enableInTreeAutoscaling": True, "autoscalerOptions": {"image": FOREIGN}}),
        cluster(spec={"historyServerOptions": {"collectorOptions": {"image": FOREIGN}}}),
        job({"submitterPodTemplate": {"spec": {"containers": [SIDECAR]}}}),
        job({"submitterPodTemplate": {"spec": {"containers": [SIDECAR]}}, "clusterSelector": {"a": "b"}}),
        service(running(FOREIGN)),
        cron_job(running(FOREIGN)),
    ],
)
def test_every_image_that_will_run_is_covered(document):
    assert f"image {FOREIGN} in " in denial(requiring("images: {from: ['rayproject/*']}"), document)


@pytest.mark.parametrize("wrap", [lambda each: each, lambda each: job(of=each), service, cron_job])
def test_what_is_judged_has_had_policy_applied(wrap):
    require = "require: {labels: [team], images: {from: ['mirror.io/*']}, totals: {pods: 5}}"
    mend = {
        "defaults": {"metadata": {"labels": {"team": "a"}}, "groups": [{"maxReplicas": 3}]},
        "enforce": {"imageMirrors": {"docker.io/": "mirror.io/"}},
    }
    assert denial(engine(require), wrap(cluster())).count(";") >= 4
    assert denial(engine(require, mend), wrap(cluster())) == ""


def test_substituted_text_is_no_glob():
    using = requiring("images: {from: ['r.io/${annotations:team}/*']}")
    mine = cluster(group(ray="image: r.io/a/ray:1"), head=group(None, ray="image: r.io/a/ray:1"))
    assert denial(using, changed(mine, "metadata: {annotations: {team: a}}")) == ""
    assert "must come from" in denial(using, changed(mine, "metadata: {annotations: {team: '*'}}"))
    assert "the object has no annotation team" in denial(using, mine)


def test_a_limit_that_cannot_be_read_denies_only_what_it_could_concern():
    using = requiring({"totals": {GPU: "${namespaceAnnotations:gpus}"}})
    assert denial(using, cluster(gpus()), annotations={"gpus": "2"}) == denial(using, cluster()) == ""
    assert "must be a quantity" in denial(using, cluster(gpus()), annotations={"gpus": "many"})


ONE_WORKER = {"maxReplicas": 1}
FOUR_CPUS = {"resources": {"limits": {"cpu": "4"}}}
BIG = container("big", **FOUR_CPUS)


@pytest.mark.parametrize(
    ("document", "cpus"),
    [
        (cluster(group(change=ONE_WORKER)), "2"),
        (cluster(group(change={"maxReplicas": 2, "numOfHosts": 3, "suspend": True})), "7"),
        (cluster(*(group(f"g{n}", ONE_WORKER) for n in range(9))), "10"),
        (cluster(group(change=ONE_WORKER, pod={"initContainers": [BIG | {"restartPolicy": "Always"}]})), "6"),
        (cluster(group(change=ONE_WORKER, pod={"initContainers": [BIG]})), "5"),
        (cluster(group(change=ONE_WORKER, pod={"resources": {"requests": {"cpu": "64"}}})), "65"),
        (cluster(group(change=ONE_WORKER), group("negative", {"maxReplicas": -9})), "2"),
        (cluster(group(change=ONE_WORKER), spec={"enableInTreeAutoscaling": True}), "2500m"),
        (
            cluster(
                group(change=ONE_WORKER),
                spec={"enableInTreeAutoscaling": True, "autoscalerOptions": FOUR_CPUS},
            ),
            "6",
        ),
        (job(of=cluster(group(change=ONE_WORKER))), "2500m"),
        (job("submissionMode: SidecarMode", cluster(group(change=ONE_WORKER))), "2500m"),
        (job("submissionMode: HTTPMode", cluster(group(change=ONE_WORKER))), "2"),
        (
            job({"submitterPodTemplate": {"spec": {"containers": [BIG]}}}, cluster(group(change=ONE_WORKER))),
            "6",
        ),
    ],
)
def test_a_total_counts_all_that_the_scheduler_will(document, cpus):
    assert f"cpu can reach {cpus} " in denial(requiring("totals: {cpu: 1}"), document)
    assert denial(requiring({"totals": {"cpu": cpus}}), document) == ""


def test_a_quantity_that_is_too_long_to_read_does_not_count_as_nothing():
    assert "the limit is 2" in denial(requiring({"totals": {GPU: 2}}), cluster(gpus(each="0" * 80 + "8")))


def test_a_rule_that_cannot_be_evaluated_does_not_hold():
    rule = {"name": "r", "check": "object.spec.missing", "message": "No."}
    assert "rule r cannot be checked: Key not found" in denial(requiring({"rules": [rule]}), cluster())


def test_a_condition_that_cannot_be_evaluated_denies_what_is_new():
    using = requiring("labels: [a]", match={"conditions": ["object.spec.missing"]})
    older = defaulted(cluster())
    assert "failed" in denial(using, cluster())
    assert denial(using, cluster(metadata="labels: {b: c}"), older) == ""


def test_reporting_policies_cannot_use_up_the_cel_of_those_that_deny():
    def rules(text):
        return {
            "rules": [{"name": f"r{n}", "check": f"{text} || {n} < 0", "message": "No."} for n in range(30)]
        }

    costly = rules("ray.groups.all(a, ray.groups.all(b, a.hosts == b.hosts))")
    using = engine(
        policy({"warn": costly}, "a"),
        policy({"require": costly, "mode": "Audit"}, "b"),
        policy({"require": rules("true")}, "c"),
    )
    outcome = judged(using, cluster(*(group(f"g{n}") for n in range(40))))[1]
    assert outcome.denial is None and "may take 50,000 steps" in outcome.warnings[0]


def test_an_object_too_large_to_size_is_denied_only_by_require():
    crowded = cluster(group(pod={"containers": [container(f"c{n}") for n in range(200)]}))
    assert "containers" in denial(requiring("totals: {cpu: 9999}"), crowded)
    assert denial(engine("warn: {totals: {cpu: 9999}}"), crowded) == ""


STRICT = {
    "rayVersion": ">=2.57",
    "labels": ["team"],
    "images": {"notTags": ["2.56.*"]},
    "totals": {GPU: 2},
    "rules": [{"name": "never", "check": "false", "message": "No."}],
}
OLDER = cluster(gpus(maxReplicas=4))


@pytest.mark.parametrize("wrap", [lambda each: each, lambda each: job(of=each), service, cron_job])
@pytest.mark.parametrize(
    ("edited", "worse"),
    [
        (OLDER, ""),
        (cluster(gpus(maxReplicas=3)), ""),
        (cluster(gpus("renamed", maxReplicas=2, numOfHosts=2)), ""),
        (cluster(gpus(maxReplicas=5)), "can reach 5"),
        (cluster(gpus(maxReplicas=4), group("more")), "must not have the tag"),
        (cluster(gpus(maxReplicas=4), head=group(None, ray="image: rayproject/ray:2.55.0")), "Ray is 2.55.0"),
        (cluster(gpus(maxReplicas=4), head=group(None, ray="image: own:1")), "unknown"),
    ],
)
def test_an_update_is_denied_only_for_what_it_makes_worse(wrap, edited, worse):
    sent = changed(wrap(edited), "metadata: {annotations: {edited: 'true'}}")
    outcome = judged(requiring(STRICT), sent, defaulted(wrap(OLDER)))[1]
    assert [worse in each.reason for each in outcome.violations if each.action == "denied"] == [True] * bool(
        worse
    )
    assert any("the label team" in each and "does not make it worse" in each for each in outcome.warnings)


def test_an_upgrade_that_still_falls_short_is_allowed():
    old, new = running("rayproject/ray:2.40.0"), running("rayproject/ray:2.45.0")
    assert denial(requiring("rayVersion: '>=2.49,<3'"), new, defaulted(old)) == ""


def test_an_update_that_brings_an_object_under_a_policy_is_judged_in_full():
    using = requiring(STRICT, match={"selector": {"matchLabels": {"tier": "gold"}}})
    assert "can reach 4" in denial(
        using, changed(OLDER, "metadata: {labels: {tier: gold}}"), defaulted(OLDER)
    )


@pytest.mark.parametrize("change", ["spec: {workerGroupSpecs: {0: {replicas: 4}}}", "spec: {suspend: true}"])
def test_scaling_is_never_judged(change):
    old = defaulted(OLDER)
    assert judged(requiring(STRICT), changed(old, change), old)[1].findings == ()


@pytest.mark.parametrize(
    "made", [child_of(job(of=OLDER)), child_of(service(OLDER)), parents.job_of(cron_job(OLDER))]
)
def test_what_kuberay_makes_for_a_parent_is_only_reported(made):
    outcome = judged(requiring(STRICT), made, by_operator=True)[1]
    assert outcome.denial is None and "KubeRay makes this" in outcome.warnings[0]
    assert "can reach 4" in denial(requiring(STRICT), made)


def test_a_service_cannot_drop_a_size_that_its_running_cluster_would_get_no_default_for():
    using = engine({"require": {"totals": {GPU: 4}}}, "defaults: {groups: [{maxReplicas: 2}]}")
    stated, dropped = (service(cluster(gpus(maxReplicas=most))) for most in (3, None))
    assert (
        denial(using, dropped) == denial(using, changed(dropped, "metadata: {labels: {a: b}}"), dropped) == ""
    )
    assert "set maxReplicas" in denial(using, dropped, defaulted(stated))
    running_cluster = judged(using, child_of(stated), by_operator=True)[0]
    assert "set maxReplicas" in denial(using, child_of(dropped), running_cluster, by_operator=True)


def test_having_kuberays_rights_is_no_exemption():
    assert "can reach 4" in denial(requiring(STRICT), OLDER, by_operator=True)


@pytest.mark.parametrize(
    "document", [job(of=OLDER), service(OLDER), cron_job(OLDER)], ids=lambda each: each["kind"]
)
def test_a_policy_for_a_parent_judges_all_that_it_runs(document):
    outcome = judged(requiring(STRICT, match={"kind": document["kind"]}), document)[1]
    assert {each.title.partition("[")[0] for each in outcome.violations} == set(STRICT)


def test_a_job_on_another_cluster_is_not_asked_what_only_a_cluster_can_say():
    borrowing = job({"rayClusterSpec": None, "clusterSelector": {"a": "b"}})
    assert denial(requiring(STRICT), borrowing) == ""
    assert denial(requiring("rayVersion: '>=2'", match={"kind": "RayJob"}), borrowing) == ""


def test_a_cron_jobs_labels_do_not_reach_its_jobs():
    labelled, require = cron_job(metadata="labels: {team: a}"), "require: {labels: [team]}"
    assert "RayCronJob" in denial(engine(require), labelled)
    assert (
        denial(
            engine(require, "{match: {kind: RayJob}, defaults: {metadata: {labels: {team: a}}}}"), labelled
        )
        == ""
    )


def test_a_cron_job_whose_jobs_would_be_denied_is_denied():
    using = engine("enforce: {groups: [{maxReplicas: {atMost: 2}}]}")
    small, large = (cron_job(cluster(gpus(minReplicas=n, maxReplicas=9))) for n in (1, 3))
    assert "spec.jobTemplate.rayClusterSpec.workerGroupSpecs[workers]" in admit(using, large).denial
    assert admit(using, large, small).denial
    kept = admit(using, changed(large, "spec: {schedule: '5 * * * *'}"), large)
    assert kept.denial is None and any("its jobs are denied" in each for each in kept.warnings)
    needs = "{match: {kind: RayJob}, enforce: {spec: {jobId: '${labels:id}'}}}"
    assert "spec.jobTemplate.jobId" in admit(engine(needs), small).denial


@pytest.mark.parametrize(
    ("document", "fields"),
    [(service(), {"upgradeStrategy": {"type": "None"}}), (cron_job(), {"timeZone": "Europe/Paris"})],
)
def test_a_policy_sets_a_parents_own_fields(document, fields):
    result = admit(
        engine({"match": {"kind": document["kind"]}, "defaults": {"spec": fields}}), document
    ).object
    assert result["spec"] == defaulted(document)["spec"] | fields


def test_a_pod_is_judged_when_it_is_created_resized_or_debugged():
    using = requiring("{images: {from: ['rayproject/*']}, totals: {cpu: 2}}", match={"kind": "Pod"})
    old = judged(using, pod())[0]
    assert denial(using, old) == ""
    assert "cpu can reach 4" in denial(using, changed(old, {"spec": {"containers": {0: FOUR_CPUS}}}), old)
    assert FOREIGN in denial(using, changed(old, {"spec": {"ephemeralContainers": [SIDECAR]}}), old)


CAP = policy({"require": {"totals": {GPU: 2}}, "enforce": {"groups": [{"maxReplicas": {"atMost": 3}}]}})
EXPIRY = timestamps.parse("2027-03-01")
LAUNCH = exception("expiresAt: '2027-03-01'", "launch")


def test_an_exception_lifts_the_whole_policy_until_it_expires():
    using = engine(CAP, LAUNCH)
    result, outcome = judged(using, OLDER, now=EXPIRY - 1)
    assert (worker(result)["maxReplicas"], outcome.denial, outcome.warnings) == (4, None, [])
    assert [(each.policy, each.title, each.reason) for each in outcome.exceptions] == [
        ("p", "launch", "A launch")
    ]
    assert "can reach 3" in denial(using, OLDER, now=EXPIRY)
    assert "can reach 3" in denial(using, OLDER, now=EXPIRY - 1, namespace="other")


def test_expiry_touches_no_running_cluster():
    using = engine(CAP, LAUNCH)
    old = judged(using, OLDER, now=EXPIRY - 1)[0]
    result, outcome = judged(using, changed(OLDER, "metadata: {labels: {a: b}}"), old, now=EXPIRY + 1)
    assert (result["spec"], outcome.denial) == (old["spec"], None)
    assert "can reach 8" in denial(using, cluster(gpus(maxReplicas=4, each=2)), old, now=EXPIRY + 1)


@pytest.mark.parametrize(
    ("narrowing", "exempts"),
    [
        ({"selector": {"matchLabels": {"run": "big"}}}, True),
        ({"selector": {"matchLabels": {"run": "small"}}}, False),
        ({"conditions": ["ray.max.pods < 9.0"]}, True),
        ({"conditions": ["object.spec.missing"]}, False),
        ({"kind": "Pod"}, False),
    ],
)
def test_an_exception_matches_as_a_policy_does(narrowing, exempts):
    using = engine(CAP, exception(json.dumps({"match": {"namespaces": ["ml"]} | narrowing})))
    assert (denial(using, changed(OLDER, "metadata: {labels: {run: big}}")) == "") is exempts


def test_an_exception_lifts_only_the_policies_that_it_names():
    using = engine(CAP, policy("require: {labels: [team]}", "labels"), exception("{}"))
    assert denial(using, OLDER).startswith("policy labels: ") and GPU not in denial(using, OLDER)
