"""Fixtures for modules that share one running webhook, and that compare it with `raypolicy apply`."""

import contextlib
import json
import subprocess
import sys

import pytest

from testbed import api, webhooks


@pytest.fixture(scope="module")
def tidy(control_plane):
    """Deletes every RayCluster after the module, so that later webhooks have nothing old to reconcile."""
    yield
    clusters = control_plane.api.get("/apis/ray.io/v1/rayclusters")["items"]
    for collection in set(map(api.collection_of, clusters)):
        control_plane.api.delete(collection)


@pytest.fixture(scope="module")
def serve_module(control_plane, tidy):
    """serve_module(directory) gives a registered Webhook for the whole module, with Volcano installed."""
    with contextlib.ExitStack() as running:
        control_plane.install_crds("volcano")
        running.callback(control_plane.remove_crds, "volcano")

        def start(policies):
            webhook = running.enter_context(webhooks.Webhook(control_plane, policies))
            webhook.register()
            return webhook

        yield start


@pytest.fixture
def offline(control_plane, tmp_path):
    """offline(policies, namespace, manifests) gives what `raypolicy apply` makes of them."""

    def apply(policies, namespace, manifests):
        namespaces = tmp_path / "namespaces.json"
        namespaces.write_text(json.dumps(control_plane.api.get(f"/api/v1/namespaces/{namespace}")))
        flags = [f"--policies={policies}", f"--namespaces={namespaces}", "-o", "json"]
        result = subprocess.run(
            [sys.executable, "-m", "webhook", "apply", *flags, "-"],
            input="\n---\n".join(map(json.dumps, manifests)),
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    return apply
