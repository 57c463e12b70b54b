"""Runs commands in this process, in an empty directory, with no way to the user's own cluster."""

import json
import os
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from webhook.cli.main import main
from webhook.documents import reader

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """run("apply -p p -", input) gives click's result. An exception, the user's traceback, fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    for name in ("NO_COLOR", "RAYPOLICY_POLICIES", "RAYPOLICY_OPERATOR_SCHEDULER"):
        monkeypatch.delenv(name, raising=False)

    def invoke(line, stdin=None, **options):
        text = json.dumps(stdin) if isinstance(stdin, dict) else stdin
        arguments = shlex.split(line)
        return CliRunner().invoke(
            main, arguments, text, catch_exceptions=False, prog_name="raypolicy", **options
        )

    return invoke


@pytest.fixture
def write(tmp_path):
    """write(name, content) makes a file. Anything but text is written as JSON."""

    def make(name, content):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        return file

    return make


@pytest.fixture
def policy(write):
    """policy(name, spec) makes p/NAME.yaml, with the spec's members, in flow style, on line 4."""

    def make(name, spec):
        head = f"apiVersion: raypolicy.io/v1\nkind: RayPolicy\nmetadata: {{name: {name}}}\n"
        return write(f"p/{name}.yaml", f"{head}spec: {{{spec}}}\n")

    return make


@pytest.fixture
def cluster():
    """An autoscaling cluster, train, with groups cpu (maxReplicas 50) and gpu (4)."""
    return reader.read((ROOT / "examples/cluster.yaml").read_bytes(), "cluster")[0].value


@pytest.fixture
def job():
    return reader.read((ROOT / "examples/job.yaml").read_bytes(), "job")[0].value


@pytest.fixture
def member(control_plane, namespace):
    """The flags with which a command acts as someone who may use Ray in one namespace, and nothing else."""
    resources = "rayclusters,rayjobs,rayservices,pods,events,namespaces"
    control_plane.kubectl(
        "create", "role", "ray", "-n", namespace, "--verb=get,list,create,patch", f"--resource={resources}"
    )
    control_plane.kubectl("create", "rolebinding", "ray", "-n", namespace, "--role=ray", "--user=ana")
    yield f"--kubeconfig {control_plane.kubeconfig} --as ana -n {namespace}"
    for plural in ("rayclusters", "rayjobs", "rayservices"):
        control_plane.api.delete(f"/apis/ray.io/v1/namespaces/{namespace}/{plural}")


@pytest.fixture
def create(control_plane, namespace):
    """create(manifest, name, **spec) stores a copy in the test's namespace, with those fields in its spec."""

    def store(manifest, name, metadata=(), **spec):
        metadata = manifest["metadata"] | {"name": name, "namespace": namespace} | dict(metadata)
        return control_plane.api.create(manifest | {"metadata": metadata, "spec": manifest["spec"] | spec})

    return store
