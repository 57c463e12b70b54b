"""Fixtures for tests that need the real control plane, or the public manifests and CRDs."""

import contextlib
import os

import pytest

from testbed import controlplane, crds, programs, webhooks


@pytest.fixture(scope="session")
def program():
    """program(name) gives its path. Without it the test skips, or fails under CI."""

    def find(name):
        try:
            return programs.find(name)
        except programs.Missing as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))

    return find


@pytest.fixture(scope="session")
def control_plane(program):
    """One API server for the whole run, with Ray's CRDs. Tests undo their cluster-wide changes."""
    for name in programs.CONTROL_PLANE:
        program(name)
    with controlplane.ControlPlane() as plane:
        plane.install_crds("kuberay")
        yield plane


@pytest.fixture
def namespace(control_plane):
    """The name of a fresh namespace that has opted in."""
    return control_plane.namespace()


@pytest.fixture
def serve(control_plane, tmp_path_factory):
    """serve(policies, *flags) gives a ready, registered Webhook. `policies` is YAML text or a directory."""
    with contextlib.ExitStack() as running:

        def start(policies, *flags, **options):
            if isinstance(policies, str):
                text, policies = policies, tmp_path_factory.mktemp("policies")
                (policies / "policy.yaml").write_text(text)
            webhook = running.enter_context(webhooks.Webhook(control_plane, policies, *flags, **options))
            webhook.register()
            return webhook

        yield start


@pytest.fixture(scope="session")
def shared():
    """The directory of public CRDs, manifests and recorded reviews beside the checkout."""
    if not crds.are_real():
        pytest.skip("needs the upstream CRDs and manifests in ../shared")
    return crds.UPSTREAM.parent
