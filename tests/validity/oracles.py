"""Asks the real API server and Ray's own code whether an object would work."""

import json
import subprocess

import click
from ray._private.parameter import RayParams
from ray.autoscaler._private.kuberay import autoscaling_config
from ray.scripts import scripts

from testbed import api, crds
from tests.builders import defaulted
from webhook.workloads import clusters, pod_builder

_KUBERAYS_PARAMS = {"metrics-export-port": "8080", "dashboard-agent-listen-port": "52365"}
_TAKES_FALSE = ("log-color", "include-dashboard", "include-log-monitor")
_HEAD_ONLY = ("head", "port", "redis-shard-ports", "include-dashboard", "system-config")
_CHECKED = (
    *("num_cpus", "num_gpus", "memory", "temp_dir", "min_worker_port", "max_worker_port", "worker_port_list"),
    *(
        "object_manager_port",
        "node_manager_port",
        "metrics_export_port",
        "dashboard_agent_listen_port",
        "runtime_env_agent_port",
    ),
)


class Oracle:
    """The pods come from our model of KubeRay, whose own validation is therefore not asked."""

    def __init__(self, plane):
        self._api = plane.api
        self.namespace = plane.namespace(opted_in=False)
        self._answers = {}

    def fault(self, document):
        """Return why an object would not work, or None."""
        return next(filter(None, self._faults(defaulted(document))), None)

    def cannot_judge(self, reason):
        """Whether a refusal's reason lies in a system that this oracle does not ask."""
        is_for_crd = "must be one of" in reason and not crds.are_real()
        return is_for_crd or any(word in reason for word in ("KubeRay", "Service", "serviceType"))

    def built(self, document):
        """Return what KubeRay would create for a cluster or a job."""
        if document["kind"] == "RayJob":
            spec = pod_builder.submitter_pod(document["spec"])
            template = document["spec"].get("submitterPodTemplate") or {}
            return [] if spec is None else submitter(template.get("metadata"), spec)
        return [
            as_pod(
                group["template"].get("metadata"), pod_builder.group_pod(document, group, is_head=not index)
            )
            for index, (_, group) in enumerate(clusters.groups(document["spec"]))
        ]

    def dry_run(self, manifest):
        metadata = manifest.get("metadata", {}) | {"name": "a", "namespace": self.namespace}
        return self._api.create(manifest | {"metadata": metadata}, dry_run=True)

    def _faults(self, document):
        if document["kind"] == "Pod":
            yield self.refusal(document)
            return
        yield self.refusal(_without_templates(document))
        yield from map(self.refusal, self.built(document))
        if document["kind"] == "RayCluster":
            for index, (_, group) in enumerate(clusters.groups(document["spec"])):
                yield self._remembered(_ray_start, _parameters(group), not index)
            if document["spec"].get("enableInTreeAutoscaling"):
                yield _autoscaler(document)

    def refusal(self, manifest):
        return self._remembered(self._refusal, manifest)

    def _refusal(self, manifest):
        try:
            self.dry_run(manifest)
        except api.Refused as refusal:
            if refusal.status in (429, 504):
                raise
            return refusal.message
        return None

    def _remembered(self, ask, *question):
        key = json.dumps(question, sort_keys=True)
        if key not in self._answers:
            self._answers[key] = ask(*question)
        return self._answers[key]


def _without_templates(value):
    """Checking a whole object against KubeRay's CRD is slow, and its pods are checked by themselves."""
    if isinstance(value, list):
        return [_without_templates(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: {} if key in ("template", "submitterPodTemplate") else _without_templates(inner)
        for key, inner in value.items()
    }


def as_pod(metadata, spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata or {}, "spec": spec}


def submitter(metadata, spec):
    """The API server checks a Job's template, and then checks more in the Job's pod."""
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "spec": {"template": {"metadata": metadata, "spec": spec}},
    }
    return [job, as_pod(metadata, spec)]


def _autoscaler(cluster):
    try:
        autoscaling_config._derive_autoscaling_config_from_ray_cr(cluster)
    except Exception as error:  # Whatever it raises ends the autoscaler.
        return f"the autoscaler: {type(error).__name__}: {str(error)[:200]}"
    return None


def _parameters(group):
    custom = {
        name: 1 for name in group.get("resources") or () if name.lower() not in ("cpu", "gpu", "memory")
    }
    return (group.get("rayStartParams") or {}) | ({"resources": f"'{json.dumps(custom)}'"} if custom else {})


def _ray_start(params, is_head):
    """Put a group's parameters through a real shell, and through the parser and checks of `ray start`."""
    words = ["--head"] * is_head
    for name, value in (_KUBERAYS_PARAMS | params).items():
        is_known = name.replace("-", "_") in {each.name for each in scripts.start.params}
        if "$" in value and is_known and (is_head or name not in _HEAD_ONLY):
            continue  # Only the pod knows this value.
        if value.lower() not in ("true", "false") or name in _TAKES_FALSE:
            words.append(f"--{name}={value}")
        elif value.lower() == "true":
            words.append(f"--{name}")
    shell = subprocess.run(
        ["bash", "-c", f"printf '%s\\0' {' '.join(words)}"], capture_output=True, text=True
    )
    try:
        given = scripts.start.make_context("start", shell.stdout.split("\0")[:-1]).params
        if not is_head and (given["head"] or given["system_config"]):
            return "ray start: a worker would start a head"
        if not is_head and any(
            given[name] is not None for name in ("port", "redis_shard_ports", "include_dashboard")
        ):
            return "ray start: a parameter is for the head only"
        on_head = {
            "gcs_server_port": 6379 if given["port"] is None else given["port"],
            "dashboard_port": given["dashboard_port"],
            "ray_client_server_port": 10001
            if given["ray_client_server_port"] is None
            else given["ray_client_server_port"],
        }
        RayParams(
            **{name: given[name] for name in _CHECKED},
            **(on_head if is_head else {}),
            metrics_agent_port=given["dashboard_agent_grpc_port"],
            resources=dict(json.loads(given["resources"])),
        ).update_pre_selected_port()
    except (click.UsageError, ValueError, TypeError, AssertionError) as error:
        return f"ray start: {str(error)[:200]}"
    return None
