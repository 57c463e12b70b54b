"""Guards for pods that the API server takes, but that the kubelet would never start."""

from collections.abc import Iterator

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json
from webhook.engine.guards.fields import AUTOSCALING, PodFields, autoscaler, head_pod
from webhook.engine.guards.rules import Guard, authored, built, given
from webhook.workloads import pod_builder

_NON_ROOT, _USER = ("securityContext", "runAsNonRoot"), ("securityContext", "runAsUser")
_ROOT = "the kubelet does not start a container that has runAsNonRoot and runs as user 0"


# fmt: off
def any_pod(site: PodFields) -> Iterator[Guard]:
    yield Guard(_ROOT, (given(site.spec()), site.spec(*_NON_ROOT), site.spec(*_USER), *site.in_any_container(*_NON_ROOT), *site.in_any_container(*_USER), site.built),
                lambda *values: _forbids_its_own_user(values[-1]()), when=(site.spec(*_USER), *site.in_any_container(*_USER)))
    yield Guard("the container has imagePullPolicy: Never, so another image would not be on the node",
                (given(site.spec()), *site.in_any_container("image"), authored(site.spec())),
                lambda pod, *rest: _replaces_local_image(pod, rest[-1]), when=(*site.in_any_container("imagePullPolicy"),))


def autoscalers() -> Iterator[Guard]:
    yield Guard(_ROOT, (AUTOSCALING, autoscaler(*_NON_ROOT), autoscaler(*_USER), built(head_pod())),
                lambda on, *rest: on and _forbids_its_own_user(rest[-1]()), when=(autoscaler(*_USER), head_pod(*_USER)))
# fmt: on


def _forbids_its_own_user(pod: Json) -> bool:
    shared = pod.get("securityContext") or EMPTY
    contexts = (
        {**shared, **(each.get("securityContext") or EMPTY)} for each in pod_builder.all_containers(pod)
    )
    return any(each.get("runAsNonRoot") and each.get("runAsUser") == 0 for each in contexts)


def _replaces_local_image(pod: Json, as_written: Json | None) -> bool:
    local = _local_images(as_written or {})
    return bool(local) and any(local.get(name, image) != image for name, image in _local_images(pod).items())


def _local_images(pod: Json) -> dict[str, str]:
    """Return the images, by container, that are never pulled."""
    containers = (each for each in pod_builder.all_containers(pod) if each.get("imagePullPolicy") == "Never")
    return {paths.get(each, ("name",)): each["image"] for each in containers if each.get("image")}
