"""No API server at hand serves these objects, so the Kubernetes client's own models judge them."""

import pytest
from kubernetes.aio import client as models

from tests.builders import admit, changed, cluster, engine, group, head, pod_of, pod_spec, stored, worker
from webhook import gangs
from webhook.cluster import podgroups
from webhook.schedulers import native
from webhook.workloads import sizes
from webhook.workloads.namespaces import Namespace


def test_the_pod_groups_spec_fits_the_clients_model():
    document = cluster(
        group(change="{replicas: 2, numOfHosts: 2}"), head=group(None, pod="priorityClassName: high")
    )
    spec = native.SCHEDULER.reservation(document, sizes.gang(document, Namespace("ml")))
    parsed = models.V1beta1PodGroupSpec.from_dict(spec)
    assert (parsed.scheduling_policy.gang.min_count, parsed.priority_class_name) == (5, "high")
    assert parsed.model_dump(by_alias=True, exclude_none=True) == spec


def test_pods_name_the_group_that_we_keep():
    using = engine("defaults: {scheduler: {name: kubernetes}}")
    live = stored(using, cluster(group(change="replicas: 2")))
    made = models.V1beta1PodGroup.from_dict(gangs.pod_group(changed(live, "metadata: {uid: u}")))
    assert (made.api_version, made.spec.scheduling_policy.gang.min_count) == ("scheduling.k8s.io/v1beta1", 3)
    for each in (head(live), worker(live)):
        spec = models.V1PodSpec.from_dict(pod_spec(each))
        assert (spec.scheduler_name, spec.scheduling_group.pod_group_name) == (
            "default-scheduler",
            made.metadata.name,
        )
    grown = stored(engine(), cluster(group(change="replicas: 2"), group("new")), live)
    assert pod_spec(worker(grown, 1))["schedulingGroup"] == {"podGroupName": made.metadata.name}
    cleanup = changed(pod_of(live), "metadata: {labels: {ray.io/node-type: redis-cleanup}}")
    assert "schedulingGroup" not in stored(using, cleanup)["spec"]


def test_it_is_left_out_where_the_api_is_not_served():
    using = engine("defaults: {scheduler: {name: kubernetes}}", apis=frozenset())
    assert "scheduling.k8s.io/v1beta1/podgroups is missing" in admit(using, cluster()).warnings[0]


@pytest.mark.parametrize("name", ["volcano", "kubernetes"])
def test_an_authors_own_group_is_their_choice_of_scheduler(name):
    own = "schedulingGroup: {podGroupName: own}"
    live = stored(engine({"defaults": {"scheduler": {"name": name}}}), cluster(head=group(None, pod=own)))
    assert pod_spec(worker(live)).get("schedulerName", "default-scheduler") == "default-scheduler"
    assert ("schedulingGroup" in pod_spec(worker(live)), gangs.pod_group(live)) == (False, None)


@pytest.mark.parametrize(("name", "result"), [("kai-scheduler", None), ("volcano", "volcano")])
def test_so_is_kuberays_scheduler_label(name, result):
    labelled = cluster(metadata="labels: {ray.io/scheduler-name: volcano}")
    live = stored(engine({"defaults": {"scheduler": {"name": name}}}), labelled)
    assert pod_spec(head(live)).get("schedulerName") == result


def test_what_the_server_fixes_at_creation_is_never_fought():
    using, api = engine("defaults: {scheduler: {name: kubernetes}}"), native.SCHEDULER.api
    made, grown = (
        gangs.pod_group(changed(stored(using, cluster(group(change={"replicas": n}))), "metadata: {uid: u}"))
        for n in (1, 2)
    )
    served = changed(made, "spec: {priority: 5, priorityClassName: usual, preemptionPolicy: Never}")
    assert podgroups.fingerprint(api, served) == podgroups.fingerprint(api, made)
    assert podgroups.fingerprint(api, served) != podgroups.fingerprint(api, grown)
