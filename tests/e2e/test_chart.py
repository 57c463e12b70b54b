"""The chart and the plain install: what they render, and what the API server makes of it."""

import base64
import re
import subprocess
import tomllib

import click
import pytest
import yaml

from testbed import crds, programs, webhooks
from webhook.cli import serve as serve_command
from webhook.policy import loader

ROOT = programs.ROOT
CHART = ROOT / "manifests" / "chart"
EVERYTHING = {
    "image": {"repository": "registry.example.com/raypolicy", "digest": f"sha256:{'0' * 64}"},
    "imagePullSecrets": [{"name": "pull"}],
    "tls": {"existingSecret": "mine", "caBundle": "PEM", "clientCAConfigMap": "callers"},
    "webhook": {"excludeNamespaces": ["infra"], "annotations": {"a": "b"}},
    "kueueUser": 'it\'s "kueue": \\',
    "operatorScheduler": "volcano",
    "listenAddress": "::",
    "podLabels": {"team": "platform"},
    "podAnnotations": {"a": "b"},
    "priorityClassName": "system-cluster-critical",
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"operator": "Exists"}],
    "networkPolicy": {"enabled": True, "webhookFrom": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]},
}


@pytest.fixture
def render(program):
    """render(values) gives the chart's objects by kind."""

    def template(values=None, namespace=webhooks.NAMESPACE):
        command = [program("helm"), "template", "raypolicy", CHART, "--namespace", namespace, "--values=-"]
        result = subprocess.run(command, input=yaml.safe_dump(values or {}), capture_output=True, text=True)
        if result.returncode:
            raise ValueError(result.stderr)
        return by_kind(yaml.safe_load_all(result.stdout))

    return template


def by_kind(manifests):
    return {manifest["kind"]: manifest for manifest in manifests if manifest and not is_for_people(manifest)}


def is_for_people(manifest):
    return manifest["kind"] == "ClusterRole" and manifest["metadata"]["name"] != "raypolicy"


def container_of(rendered):
    return rendered["Deployment"]["spec"]["template"]["spec"]["containers"][0]


def hooks_of(rendered):
    return {hook["name"].split(".")[0]: hook for hook in rendered["MutatingWebhookConfiguration"]["webhooks"]}


def test_the_chart_passes_helm_lint(program):
    result = subprocess.run([program("helm"), "lint", "--strict", CHART], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_plain_install_is_what_the_chart_renders(render, control_plane):
    plain = by_kind(yaml.safe_load_all(control_plane.kubectl("kustomize", ROOT / "manifests").stdout))
    assert plain == render({"createNamespace": True, "crds": {"install": False}}), "run scripts/render"


def test_the_default_policies_are_the_shipped_ones(render):
    shipped = {file.name: file.read_text() for file in loader.files(ROOT / "policies")}
    assert render()["ConfigMap"]["data"] == shipped, "run scripts/render"


def test_the_chart_has_the_packages_version(render):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert container_of(render())["image"] == f"raypolicy:{version}"


def test_policies_are_added_replaced_or_mounted_from_elsewhere(render):
    mine = {"mine.yaml": "value: '{{ .Values }} ${namespace}'\n"}
    shipped = render()["ConfigMap"]["data"]
    assert render({"policies": {"files": mine}})["ConfigMap"]["data"] == shipped | mine
    assert render({"policies": {"files": mine, "shipped": False}})["ConfigMap"]["data"] == mine
    elsewhere = render({"policies": {"existingConfigMap": "ours"}})
    assert "ConfigMap" not in elsewhere
    assert elsewhere["Deployment"]["spec"]["template"]["spec"]["volumes"][0]["configMap"] == {"name": "ours"}


def test_a_policy_edit_restarts_no_replica(render):
    assert render({"policies": {"files": {"new.yaml": "text"}}})["Deployment"] == render()["Deployment"]


def test_clusters_fail_closed_and_pods_open_unless_told_otherwise(render):
    def failure_policies(values):
        return {name: hook["failurePolicy"] for name, hook in hooks_of(render(values)).items()}

    assert failure_policies({}) == {"clusters": "Fail", "pods": "Ignore"}
    swapped = {"clusters": {"failurePolicy": "Ignore"}, "pods": {"failurePolicy": "Fail"}}
    assert failure_policies({"webhook": swapped}) == {"clusters": "Ignore", "pods": "Fail"}


def test_whichever_namespace_holds_the_install_is_left_alone(render):
    for hook in hooks_of(render({"webhook": {"excludeNamespaces": ["infra"]}}, namespace="123")).values():
        assert hook["namespaceSelector"]["matchExpressions"][0]["values"] == ["123", "kube-system", "infra"]
        assert hook["clientConfig"]["service"]["namespace"] == "123"


def test_switching_off_removes_only_the_registration(render):
    on = render()
    del on["MutatingWebhookConfiguration"], on["ValidatingWebhookConfiguration"]
    assert render({"webhook": {"enabled": False}}) == on


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replicaCount": 3}, "replicaCount"),
        ({"webhook": {"pods": {"failurePolicy": "Open"}}}, "failurePolicy"),
        ({"policies": {"files": {"never-loaded.txt": ""}}}, "never-loaded.txt"),
        ({"policies": {"files": {"a.yaml": ""}, "existingConfigMap": "ours"}}, "not both"),
        ({"tls": {"existingSecret": "mine"}}, "set tls.caBundle"),
        ({"tls": {"caBundle": "PEM"}}, "needs tls.existingSecret"),
    ],
)
def test_values_that_would_not_work_are_refused(render, values, complaint):
    with pytest.raises(ValueError, match=complaint):
        render(values)


def test_with_a_certificate_from_elsewhere_we_may_touch_no_secret(render):
    rendered = render(EVERYTHING)
    rules = rendered["Role"]["rules"] + rendered["ClusterRole"]["rules"]
    granted = {resource for rule in rules for resource in rule["resources"]}
    assert "secrets" not in granted
    assert base64.b64decode(hooks_of(rendered)["pods"]["clientConfig"]["caBundle"]) == b"PEM"


def test_the_cert_manager_files_agree_with_the_chart(render):
    rendered = render(yaml.safe_load((ROOT / "certs" / "cert-manager.values.yaml").read_text()))
    certificate = crds.read(ROOT / "certs" / "cert-manager.yaml")[-1]
    volume = rendered["Deployment"]["spec"]["template"]["spec"]["volumes"][-1]
    assert volume["secret"] == {"secretName": certificate["spec"]["secretName"], "defaultMode": 0o440}
    assert certificate["spec"]["dnsNames"] == [
        "{name}.{namespace}.svc".format_map(hooks_of(rendered)["pods"]["clientConfig"]["service"])
    ]
    for kind in "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
        source = rendered[kind]["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
        assert source == "{namespace}/{name}".format_map(certificate["metadata"])


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_serve_knows_every_flag_that_the_pod_passes(render, values):
    command, *flags = container_of(render(values))["args"]
    parser = serve_command.serve.make_parser(click.Context(serve_command.serve))
    options, rest, _ = parser.parse_args(flags)
    assert (command, rest) == ("serve", [])
    assert (
        values.get("kueueUser", "system:serviceaccount:kueue-system:kueue-controller-manager")
        in options.values()
    )


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_every_object_is_valid_and_the_pod_is_restricted(render, control_plane, values):
    namespace = control_plane.namespace(
        labels={"pod-security.kubernetes.io/enforce": "restricted"}, opted_in=False
    )
    rendered = render(values, namespace)
    template = rendered["Deployment"]["spec"]["template"]
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": template["spec"]}
    pod["metadata"] = {**template["metadata"], "name": "raypolicy", "namespace": namespace}

    def dry_run(*manifests):
        listing = {"apiVersion": "v1", "kind": "List", "items": manifests}
        return control_plane.kubectl("apply", "--dry-run=server", "--filename=-", stdin=listing, check=False)

    accepted = dry_run(*rendered.values(), pod)
    assert accepted.returncode == 0, accepted.stderr
    del pod["spec"]["securityContext"]
    assert "violates PodSecurity" in dry_run(pod).stderr


def test_the_service_monitor_and_alerts_read_metrics_that_exist(render, serve):
    rendered = render({"serviceMonitor": {"enabled": True}, "prometheusRule": {"enabled": True}})
    monitor, service = rendered["ServiceMonitor"]["spec"], rendered["Service"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]

    expressions = " ".join(rule["expr"] for rule in rendered["PrometheusRule"]["spec"]["groups"][0]["rules"])
    used = {name.removesuffix("_bucket") for name in re.findall(r"raypolicy_\w+", expressions)}
    exported = set(re.findall(r"^# TYPE (\w+)", serve(ROOT / "policies").metrics(), re.MULTILINE))
    assert "raypolicy_ready" in used
    assert used <= exported
