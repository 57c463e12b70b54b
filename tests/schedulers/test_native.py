"""No API server at hand serves these objects, so the Kubernetes client's own models judge them."""

from kubernetes.aio import client as models

from tests.builders import cluster, group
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
