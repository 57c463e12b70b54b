"""The manual's examples are real."""

import contextlib
import itertools
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from testbed import webhooks
from webhook.cli.main import main
from webhook.documents import reader, writer
from webhook.policy import definitions, grammar, loader

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "policies/README.md", *sorted(ROOT.glob("docs/*.md"))]
OFFLINE, _, ROLLOUT = (ROOT / "docs/tutorial.md").read_text().partition("## 5.")


def blocks(page):
    return re.findall(r"^```yaml\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def as_policy(value):
    """Completes a block that shows only a policy's spec. Gives None for any other kind of YAML."""
    if not isinstance(value, dict):
        return None
    if value.get("kind") in definitions.KINDS:
        return value
    spec = value["spec"] if set(value) == {"spec"} else value
    if not spec.keys() & {"match", "defaults", "enforce"}:
        return None
    return {
        "apiVersion": grammar.API_VERSION,
        "kind": grammar.KIND,
        "metadata": {"name": "shown"},
        "spec": spec,
    }


def test_every_policy_in_the_manual_loads():
    loaded = 0
    for page in PAGES:
        for block in blocks(page):
            for document in reader.read(block.encode(), page.name, policy=True):
                if policy := as_policy(document.value):
                    loaded += len(loader.parse({page.name: writer.to_yaml(policy).encode()}).policies)
    assert loaded >= 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md", "docs/recipes.md", "docs/requirements.md"])
def test_commands_give_the_output_shown(follow, page):
    assert follow((ROOT / page).read_text()) > 0


def test_the_reference_names_every_flag():
    text = (ROOT / "docs/commands.md").read_text()
    commands = [main.get_command(None, name) for name in main.list_commands(None) if name != "serve"]
    flags = {
        flag for command in commands for each in command.params for flag in each.opts if flag[:2] == "--"
    }
    assert {flag for flag in flags if flag not in text} == set()


def test_the_references_test_case_passes(follow, tmp_path):
    folder = tmp_path / "examples/team-limits"
    (folder / "policy.test.yaml").write_text(blocks(ROOT / "docs/commands.md")[0])
    assert CliRunner().invoke(main, ["test", str(folder)]).output == "1 passed, 0 failed\n"


def test_the_tutorial_works_without_a_cluster(follow):
    assert follow(OFFLINE) == 4


def test_the_tutorials_rollout_works(follow, control_plane, program, tmp_path):
    """With no kubelet, Helm only renders, and a local process serves the ConfigMap that it would install."""
    mounted = tmp_path / "mounted"
    mounted.mkdir()

    def helm(script):
        words = shlex.split(script.replace("\\\n", " "))
        values = [f"{flag}={value}" for flag, value in itertools.pairwise(words) if flag.startswith("--set")]
        with contextlib.chdir(tmp_path):
            rendered = control_plane.helm(
                "template", "raypolicy", ROOT / "manifests/chart", "-n", webhooks.NAMESPACE, *values
            )
        for document in reader.read(rendered.stdout.encode(), "chart"):
            if document.value["kind"] == "ConfigMap":
                for name in ("queues.yaml", "gpu.yaml"):
                    (mounted / name).write_text(document.value["data"][name])
        running.close()
        running.enter_context(webhooks.Webhook(control_plane, mounted)).register()

    follow(OFFLINE.replace("```console", "```text"))
    env = {
        "KUBECONFIG": str(control_plane.kubeconfig),
        "KUBECACHEDIR": str(tmp_path / "cache"),
        "KUBERC": "off",
    }
    program("helm")
    control_plane.install_crds("volcano")
    try:
        with contextlib.ExitStack() as running:
            assert follow(ROLLOUT, instead=helm, env=env, programs=[program("kubectl")]) > 8
    finally:
        control_plane.api.delete("/apis/ray.io/v1/namespaces/vision/rayclusters")
        control_plane.remove_crds("volcano")
