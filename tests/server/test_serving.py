"""The two ports of a real `raypolicy serve`, with no cluster."""

import http.client
import json
import os
import signal
from pathlib import Path

import pytest

from testbed import processes
from tests.e2e import objects
from tests.server import harness
from webhook.cli import serve
from webhook.cluster import client

NAMESPACES = {
    "apiVersion": "v1",
    "kind": "Namespace",
    "metadata": {"name": "team", "labels": {"tier": "gpu"}},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("serve")
    (directory / "namespaces.yaml").write_text(json.dumps(NAMESPACES))
    running = harness.Standalone(directory, "--namespaces", directory / "namespaces.yaml")
    owner = harness.policy("owner", "Pod", enforce={"metadata": {"labels": {"owner": "${labels:team}"}}})
    (running.policies / "owner.yaml").write_text(owner)
    with running:
        yield running


def test_namespaces_have_the_labels_in_the_file_and_others_have_none(server):
    assert server.labels("team") == {"tier": "gpu"}
    assert server.labels("other") == {"tier": "none"}


def test_one_connection_carries_whole_chunked_and_pipelined_requests(server):
    body = harness.review()
    expected = server.post(body)
    with server.connect() as connection:
        for sent in body, iter([body[:10], body[10:]]), body:
            connection.request("POST", "/mutate", sent)
            response = connection.getresponse()
            assert (response.status, response.read()) == expected
            assert (response.headers["Content-Type"], response.will_close) == ("application/json", False)
        last = harness.head(len(body), "Connection: close\r\n") + body
        connection.sock.sendall(2 * (harness.head(len(body)) + body) + last)
        with connection.sock.makefile("rb") as stream:
            assert stream.read().count(expected[1]) == 3


def test_a_client_that_expects_100_continue_gets_it(server):
    body = harness.review()
    with server.socket() as connection:
        connection.sendall(harness.head(len(body), "Expect: 100-continue\r\n"))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert harness.response_on(connection)[0] == 200


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff", b'{"apiVersion": "v1", "kind": "Pod"}', harness.review(namespace="n" * 64)],
    ids=["empty", "cut", "list", "binary", "pod", "long namespace"],
)
def test_what_is_not_a_review_gets_a_400_that_says_so(server, body):
    status, reason = server.post(body)
    assert status == 400
    assert b"AdmissionReview" in reason


def test_each_port_serves_only_its_own_paths(server):
    assert server.post(None, method="GET")[0] == 405
    assert server.post(None, method="GET", path="/metrics")[0] == 404
    assert server.probe("/mutate")[0] == 404
    assert server.probe("/healthz") == (200, "ok\n")


def test_requests_and_what_each_policy_did_are_counted(server):
    series = [
        (
            "raypolicy_admission_requests_total",
            {"kind": "RayCluster", "operation": "CREATE", "result": "patched"},
        ),
        ("raypolicy_policy_outcomes_total", {"policy": "stamp", "outcome": "applied"}),
        ("raypolicy_admission_duration_seconds_bucket", {"le": "+Inf"}),
    ]
    before = [harness.metric(server, name, **labels) for name, labels in series]
    for _ in range(3):
        server.labels()
    assert [harness.metric(server, name, **labels) - 3 for name, labels in series] == before


def test_a_callers_text_never_becomes_a_metric_label(server):
    odd = objects.cluster("team") | {"kind": 'Chosen"\n'}
    assert server.post(harness.review(odd))[0] == 200
    assert harness.metric(server, "raypolicy_admission_requests_total", kind="other") == 1
    assert "Chosen" not in server.metrics()


def test_only_denials_are_logged_and_never_a_body(server):
    pod = objects.pod("team")
    pod["spec"]["containers"][0]["env"] = [{"name": "TOKEN", "value": "hunter2"}]
    body = harness.review(pod, name='forged"\n{"message": "ready"}')
    assert json.loads(server.post(body)[1])["response"]["allowed"] is False
    with server.socket() as connection:
        connection.sendall(b"POST /mutate HTTP/1.1\r\n" + body + b"\r\n\r\n")
        assert harness.response_on(connection)[0] == 400
    server.labels()

    (denial,) = harness.entries(server, "denied")
    assert (denial["kind"], denial["namespace"], denial["object"][:7]) == ("Pod", "team", 'forged"')
    assert "team" in denial["reason"]
    assert len(harness.entries(server, "ready")) == 1
    assert not harness.entries(server, "patched")
    assert "hunter2" not in server.log()
    assert "apiVersion" not in json.dumps(harness.entries(server, "Error handling request from 127.0.0.1"))


def test_every_flag_has_a_variable():
    flags = {option.opts[0]: option.envvar for option in serve.serve.params}
    assert flags["--cert-dir"] == "RAYPOLICY_CERT_DIR"
    assert len({variable for variable in flags.values() if variable}) == len(flags)


def test_policies_alone_are_enough_and_the_users_kubeconfig_is_not_read(tmp_path):
    (tmp_path / "kubeconfig").write_text("not: [a kubeconfig")
    env = {
        "RAYPOLICY_CERT_DIR": "",
        "RAYPOLICY_LOG_LEVEL": "debug",
        "KUBECONFIG": str(tmp_path / "kubeconfig"),
    }
    with harness.Standalone(tmp_path, env=env) as server:
        server.cert_dir = Path(harness.entries(server, "made a certificate for loopback")[0]["ca"]).parent
        assert server.labels() == {"tier": "none"}
        assert harness.entries(server, "patched")[0]["policies"] == {"stamp": "applied"}
        os.kill(server.pid, signal.SIGINT)
        assert server.exit_status() == 0
    assert not server.cert_dir.exists()


def test_a_pod_without_a_token_serves_loopback_but_will_not_pass_for_an_install(tmp_path):
    if os.path.exists(client.incluster_config.SERVICE_TOKEN_FILENAME):
        pytest.skip("this pod has a token")
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(processes.free_port())}
    with harness.Standalone(tmp_path, env=env) as server:
        assert server.labels() == {"tier": "none"}
    status, output = harness.Standalone(tmp_path, "--host=127.0.0.2", env=env).failed_start()
    assert status == 1
    assert "cannot use the service account" in output


def test_sigterm_makes_it_unready_while_it_goes_on_answering(tmp_path):
    body = harness.review()
    with harness.Standalone(tmp_path, "--drain-seconds=60") as server, server.socket() as unfinished:
        os.kill(server.pid, signal.SIGTERM)
        processes.wait_for(lambda: server.probe("/readyz") == (503, "shutting down\n"), "it to be unready")
        assert server.probe("/healthz")[0] == 200
        unfinished.sendall(harness.head(len(body)) + body[:10])
        with server.connect() as connection:
            connection.request("POST", "/mutate", body)
            response = connection.getresponse()
            assert (response.status, response.will_close) == (200, True)

        os.kill(server.pid, signal.SIGTERM)  # A second signal cuts the wait short.
        processes.wait_for(lambda: refuses(server), "the port to close")
        unfinished.sendall(body[10:])
        assert harness.response_on(unfinished)[0] == 200
        assert server.exit_status() == 0


def refuses(server):
    try:
        server.post(b"")
    except OSError, http.client.HTTPException:
        return True
    return False


def test_invalid_policies_stop_it_with_every_error_listed(tmp_path):
    server = harness.Standalone(tmp_path)
    (server.policies / "a.yaml").write_text(harness.policy("a", prioriti=1))
    (server.policies / "b.yaml").write_text("a: [")
    status, output = server.failed_start()
    assert status == 1
    assert "a.yaml:1: spec.prioriti" in output
    assert "b.yaml:" in output


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--cert-secret=tls"], 2, "not both"),
        (["--kubeconfig={junk}"], 1, "cannot use the kubeconfig"),
        (["--client-ca={junk}"], 1, "junk: the certificate is not in PEM format"),
        (["--port={taken}"], 1, "address already in use"),
    ],
)
def test_a_mistake_in_the_flags_gets_a_message_and_no_traceback(server, tmp_path, flags, status, message):
    (tmp_path / "junk").write_text("junk")
    given = [flag.format(junk=tmp_path / "junk", taken=server.port) for flag in flags]
    exited, output = harness.Standalone(tmp_path, *given).failed_start()
    assert exited == status
    assert message in output
    assert "Traceback" not in output
