"""The parts of the installed `kubernetes` package that we use load without its top-level modules."""

import subprocess
import sys

PROGRAM = """
import sys
from webhook.cli import main
main.main.get_command(None, "serve")
import webhook.cluster.replica
watched = {"kubernetes.aio.client.rest", "kubernetes.client", "pydantic", "requests"}
print(*sorted(watched & sys.modules.keys()))
from kubernetes.aio.config import kube_config
print(kube_config.KubeConfigLoader.__name__)
"""


def test_a_replica_loads_only_the_transport_and_the_kubeconfig_loader_still_imports():
    output = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True
    ).stdout
    assert output.splitlines() == ["kubernetes.aio.client.rest", "KubeConfigLoader"]
