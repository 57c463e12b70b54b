"""The Grafana dashboard: a real Prometheus scrapes `serve`, and every query must find something."""

import json
import urllib.parse

import pytest
import yaml

from testbed import processes, webhooks
from tests.builders import policy
from tests.e2e import objects

CHART = webhooks.MANIFESTS / "chart"
DASHBOARD = json.loads((CHART / "files" / "dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]


@pytest.fixture
def prometheus(program, tmp_path):
    """prometheus(webhook) starts one that scrapes it, and gives a function that runs a query."""
    port, configuration = processes.free_port(), tmp_path / "prometheus.yaml"
    flags = [f"--config.file={configuration}", f"--storage.tsdb.path={tmp_path}/data"]
    command = [program("prometheus"), *flags, f"--web.listen-address=127.0.0.1:{port}"]
    process = processes.Process(command, tmp_path / "prometheus.log")

    def query(expression):
        status, text = webhooks.get(port, f"/api/v1/query?{urllib.parse.urlencode({'query': expression})}")
        assert status == 200, text
        return [each["metric"] for each in json.loads(text)["data"]["result"]]

    def start(webhook):
        job = {"job_name": "ours", "static_configs": [{"targets": [f"127.0.0.1:{webhook.metrics_port}"]}]}
        configuration.write_text(
            yaml.safe_dump({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]})
        )
        process.start()
        process.wait_until(lambda: webhooks.get(port, "/-/ready")[0] == 200)
        return query

    yield start
    process.kill()


def test_every_query_finds_series_with_the_labels_of_its_legend(
    control_plane, tidy, namespace, serve, prometheus
):
    def cluster(name):
        return objects.cluster(namespace, [objects.group("gpu", maxReplicas=50)], name=name)

    control_plane.api.create(cluster("older"))
    webhook = serve(yaml.safe_dump(policy({"enforce": {"groups": [{"maxReplicas": {"atMost": 8}}]}})))
    for dry_run in True, False:
        control_plane.api.create(cluster("newer"), dry_run=dry_run)
    query = prometheus(webhook)

    assert len(TARGETS) > 20
    for target in TARGETS:
        expression = target["expr"].replace("$job", "ours").replace("$__rate_interval", "1m")
        # The fallback would hide a wrong name.
        expression = expression.removesuffix(" or vector(0)")
        series = processes.wait_for(lambda: query(expression), expression, 60)  # noqa: B023 (called at once)
        legend = target["legendFormat"]
        for label in series[0]:
            legend = legend.replace(f"{{{{{label}}}}}", "")
        assert "{{" not in legend, expression


def test_the_chart_ships_it_for_grafanas_sidecar(control_plane, program):
    program("helm")
    values = "dashboard.enabled=true,dashboard.namespace=monitoring"
    rendered = control_plane.helm("template", CHART, "--set", values, "-s", "templates/monitoring.yaml")
    (config_map,) = filter(None, yaml.safe_load_all(rendered.stdout))
    assert config_map["metadata"]["namespace"] == "monitoring"
    assert config_map["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(config_map["data"]["raypolicy.json"]) == DASHBOARD
