"""Installs outside the checkout: the image's steps, a wheel and a git URL. pip needs its package index."""

import json
import os
import shutil
import ssl
import subprocess
import sys
import tomllib
import urllib.request
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from release import image
from testbed import processes, programs
from tests.e2e import objects

ROOT = programs.ROOT
IMAGE_PREFIX = "/opt/raypolicy"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The image's trimmed environment, made by following the Dockerfile's build stage without Docker.

    ENV is passed over, so nothing is compiled: scripts/test-compiled and scripts/image cover that.
    """
    workdir, prefix = tmp_path_factory.mktemp("src"), tmp_path_factory.mktemp("image") / "raypolicy"
    build_stage = (ROOT / "Dockerfile").read_text().split("\nFROM ")[1].replace(IMAGE_PREFIX, str(prefix))
    in_context = (ROOT / ".dockerignore").read_text().split()
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for line in build_stage.replace("\\\n", "").splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "COPY":
            *sources, target = rest.split()
            (workdir / target).mkdir(exist_ok=True)
            for source in sources:
                assert f"!{source}" in in_context
                if (ROOT / source).is_dir():
                    shutil.copytree(ROOT / source, workdir / target, dirs_exist_ok=True)
                else:
                    shutil.copy(ROOT / source, workdir / target)
        elif instruction == "RUN" and "apt-get" not in rest:
            run("sh", "-c", rest, cwd=workdir, env=env)
    shutil.rmtree(workdir)
    return prefix


def pip(prefix, *arguments):
    return run(sys.executable, "-m", "pip", "--python", prefix / "bin" / "python", *arguments)


def assert_apply_and_serve_work(prefix, directory):
    raypolicy, policies = (
        str(prefix / "bin" / "raypolicy"),
        shutil.copytree(ROOT / "policies", directory / "p"),
    )
    written = objects.cluster("ml", enableInTreeAutoscaling=True)
    command = [raypolicy, "apply", "--policies", policies, "-o", "json", "-"]
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    applied = json.loads(run(*command, input=json.dumps(written), cwd=directory, env=clean))
    assert applied["spec"]["autoscalerOptions"]["idleTimeoutSeconds"] == 120

    request = {
        "uid": "1",
        "kind": {"group": "ray.io", "version": "v1", "kind": "RayCluster"},
        "namespace": "ml",
        "operation": "CREATE",
        "object": written,
    }
    review = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    port, answers = processes.free_port(), []

    def answered():
        tls = ssl.create_default_context(cafile=directory / "certs" / "ca.crt")
        direct = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        )
        post = urllib.request.Request(
            f"https://127.0.0.1:{port}/mutate", review.encode(), {"Content-Type": "application/json"}
        )
        with direct.open(post, timeout=10) as response:
            answers.append(json.load(response)["response"])
        return True

    flags = [f"--port={port}", f"--metrics-port={processes.free_port()}", f"--cert-dir={directory / 'certs'}"]
    server = processes.Process(
        [raypolicy, "serve", f"--policies={policies}", *flags], directory / "serve.log", {"PYTHONPATH": ""}
    )
    server.start()
    try:
        server.wait_until(answered)
    finally:
        server.kill()
    assert (answers[0]["allowed"], answers[0]["patchType"]) == (True, "JSONPatch")


def test_the_images_install_steps_give_a_working_command(prefix, tmp_path):
    assert "No broken requirements" in pip(prefix, "check")
    assert_apply_and_serve_work(prefix, tmp_path)


def test_trimming_the_image_removes_nothing_that_is_used(prefix, tmp_path):
    import_everything = """
import importlib, pkgutil, webhook
for module in pkgutil.walk_packages(webhook.__path__, "webhook."):
    if module.name != "webhook.__main__":
        importlib.import_module(module.name)
"""
    run(prefix / "bin" / "python", "-I", "-c", import_everything)
    # The models and CEL's extensions are imported by name, once a policy needs them.
    (tmp_path / "policy.yaml").write_text(image.POLICY)
    run(prefix / "bin" / "raypolicy", "schema", cwd=tmp_path)
    run(prefix / "bin" / "raypolicy", "validate", "policy.yaml", cwd=tmp_path)


def test_it_works_from_a_wheel(prefix, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    pip(prefix, "uninstall", "--yes", "raypolicy")
    pip(prefix, "install", *tmp_path.glob("raypolicy-*.whl"))
    assert_apply_and_serve_work(prefix, tmp_path)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_it_works_from_a_git_url(prefix, tmp_path):
    pip(prefix, "uninstall", "--yes", "raypolicy")
    pip(prefix, "install", f"git+{ROOT.as_uri()}")
    assert_apply_and_serve_work(prefix, tmp_path)


@pytest.mark.parametrize(
    ("lock", "lists"),
    [
        ("requirements.lock", ["run"]),
        ("requirements-build.lock", ["build"]),
        ("requirements-test.lock", ["run", "build", "test"]),
    ],
)
def test_the_lock_files_satisfy_the_project(lock, lists):
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = settings["project"]
    declared = (
        {"run": project["dependencies"]} | project["optional-dependencies"] | settings["dependency-groups"]
    )
    wanted = [each for name in lists for each in declared[name]]
    pins = [line.split()[0].split("==") for line in (ROOT / lock).read_text().splitlines() if "==" in line]
    for requirement in map(Requirement, wanted):
        versions = [version for name, version in pins if name == canonicalize_name(requirement.name)]
        assert versions, f"{requirement} is missing: run scripts/lock"
        assert all(version in requirement.specifier for version in versions), (
            f"{requirement}: run scripts/lock"
        )
