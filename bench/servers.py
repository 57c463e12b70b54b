"""Starts raypolicy and OPA on one core, and compares loads on them."""

import base64
import contextlib
import http.client
import json
import os
import ssl
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import jsonpatch

from bench import load
from bench.load import Target
from testbed import processes, programs, webhooks
from testbed.api import Json
from webhook import records

POLICIES = Path(__file__).parent / "policies"
CORES = sorted(os.sched_getaffinity(0))

ROUNDS = 16


@contextlib.contextmanager
def on_cores(cores: Sequence[int]) -> Iterator[None]:
    """Keep this process, and those that it starts meanwhile, on these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="raypolicy-bench-") as directory:
        yield Path(directory)


@contextlib.contextmanager
def running(process: processes.Process, port: int, path: str, ca_file: Path, core: int) -> Iterator[Target]:
    with on_cores([core]):
        process.start()
    try:
        target = Target(port, path, ca_file, process.pid)
        process.wait_until(lambda: post(target, b"{}") is not None)
        yield target
    finally:
        process.kill()


@contextlib.contextmanager
def raypolicy(policies: Path, *flags: str, core: int = CORES[0]) -> Iterator[Target]:
    with scratch() as directory:
        port = processes.free_port()
        command = [
            sys.executable,
            "-m",
            "webhook",
            "serve",
            f"--policies={policies}",
            f"--port={port}",
            *flags,
        ]
        command += [f"--metrics-port={processes.free_port()}", f"--cert-dir={directory}/certs"]
        process = processes.Process(command, directory / "raypolicy.log")
        with running(process, port, "/mutate", directory / "certs/ca.crt", core) as target:
            yield target


@contextlib.contextmanager
def opa(rego: Path, beside: Target) -> Iterator[Target]:
    """Start OPA with the settings that make it fastest, and with another server's certificate."""
    programs.install("opa")
    port, certs = processes.free_port(), beside.ca_file.parent
    command = [programs.find("opa"), "run", "--server", "--skip-version-check", "--log-level=error"]
    command += [f"--addr=127.0.0.1:{port}", f"--tls-cert-file={certs}/tls.crt"]
    command += [f"--tls-private-key-file={certs}/tls.key", str(rego)]
    process = processes.Process(command, certs.parent / "opa.log", {"GOGC": "400", "GOMAXPROCS": "1"})
    with running(process, port, "/", beside.ca_file, CORES[0]) as target:
        yield target


def target_of(webhook: webhooks.Webhook) -> Target:
    return Target(webhook.port, "/mutate", webhook.cert_dir / "ca.crt", webhook.pid)


def post(target: Target, body: bytes) -> bytes:
    tls = ssl.create_default_context(cafile=target.ca_file)
    with contextlib.closing(
        http.client.HTTPSConnection("127.0.0.1", target.port, context=tls, timeout=60)
    ) as link:
        link.request("POST", target.path, body, {"Content-Type": "application/json"})
        return link.getresponse().read()


def mutated(target: Target, review: bytes) -> Json:
    """Return a review's object as a server's answer leaves it."""
    patch = base64.b64decode(json.loads(post(target, review))["response"].get("patch", "W10="))
    result: Json = jsonpatch.apply_patch(json.loads(review)["request"]["object"], json.loads(patch))
    return result


def without_record(document: Json) -> Json:
    annotations = dict(document["metadata"].get("annotations", {}))
    annotations.pop(records.KEY, None)
    return document | {"metadata": document["metadata"] | {"annotations": annotations}}


def in_turns(seconds: float, *loads: tuple[Sequence[Target], bytes]) -> list[load.Result]:
    """Run loads in short turns, so that whatever else slows the machine slows them alike."""
    with on_cores(CORES[-1:]):
        rounds = [
            [load.run(targets, [body], seconds / ROUNDS) for targets, body in loads]
            for _ in range(ROUNDS + 1)
        ]
    return [sum(others, start=first) for _warm_up, first, *others in zip(*rounds, strict=True)]


def compare(seconds: float, *loads: tuple[Target, bytes]) -> list[tuple[float, float]]:
    """Return each load's requests per core and its p99."""
    results = in_turns(seconds, *(([target], body) for target, body in loads))
    return [(result.per_core, result.p99) for result in results]
