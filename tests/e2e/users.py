"""Users with only the rights of a team member, of KubeRay's operator, or of a scheduler."""

from testbed import api, processes

RBAC = "rbac.authorization.k8s.io"
_WORKLOADS = [
    {"apiGroups": [""], "resources": ["pods", "pods/resize", "pods/ephemeralcontainers"], "verbs": ["*"]},
    {
        "apiGroups": ["ray.io"],
        "resources": ["rayclusters", "rayjobs", "rayservices", "raycronjobs"],
        "verbs": ["*"],
    },
]
_FURTHER_RIGHTS = {
    "member": [],
    "operator": [{"apiGroups": ["ray.io"], "resources": ["rayclusters/status"], "verbs": ["update"]}],
    "scheduler": [{"apiGroups": [""], "resources": ["pods/binding"], "verbs": ["create"]}],
}


def user(plane, role):
    """Access as a "member", an "operator" or a "scheduler", in every namespace."""
    metadata = {"name": f"test-{role}"}
    account = {"kind": "ServiceAccount", **metadata, "namespace": "default"}
    rbac = {"apiVersion": f"{RBAC}/v1", "metadata": metadata}
    plane.api.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata | {"namespace": "default"}}
    )
    plane.api.apply(rbac | {"kind": "ClusterRole", "rules": _WORKLOADS + _FURTHER_RIGHTS[role]})
    reference = {"apiGroup": RBAC, "kind": "ClusterRole", **metadata}
    plane.api.apply(rbac | {"kind": "ClusterRoleBinding", "roleRef": reference, "subjects": [account]})
    access = api.Api(plane.port, plane.ca_file, plane.token_of("default", metadata["name"]))
    processes.wait_for(lambda: access.request("GET", "/api/v1/namespaces/default/pods").status == 200, role)
    return access
