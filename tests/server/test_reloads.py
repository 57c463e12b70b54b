"""Policies and certificates that change on disk under a running server."""

import shutil
import ssl
import stat
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.x509.oid import ExtendedKeyUsageOID

from testbed import processes
from tests.server import harness
from webhook.pki import keypairs
from webhook.server import tls


@pytest.fixture
def server(tmp_path):
    with harness.Standalone(tmp_path) as running:
        yield running


def test_a_broken_emptied_oversized_or_missing_policy_leaves_the_last_good_set(server):
    file = server.policies / "stamp.yaml"
    aliases = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
    mishaps = [
        (lambda: file.write_text(harness.policy(prioriti=1)), "prioriti"),
        (lambda: file.write_text(""), "half written"),
        (lambda: file.write_text("#" * 2**20 + "\n"), "at most 1 MiB"),
        (lambda: file.write_text(aliases), "alias"),
        (lambda: shutil.rmtree(server.policies), "No such file"),
    ]
    for mishap, problem in mishaps:
        mishap()
        processes.wait_for(lambda problem=problem: problem in last_problem(server), problem)
        assert server.labels() == {"tier": "none"}
    assert harness.metric(server, "raypolicy_policy_reload_failures_total") == len(mishaps)
    assert harness.metric(server, "raypolicy_policy_reload_failing") == 1

    harness.mount(server.policies, {"new.yaml": harness.stamping("new", tier="mended")})
    processes.wait_for(lambda: harness.metric(server, "raypolicy_policy_reload_failing") == 0, "the reload")
    assert server.labels() == {"tier": "mended"}
    revision = harness.entries(server, "loaded policies")[-1]["revision"]
    assert harness.metric(server, "raypolicy_policy_info", revision=revision) == 1
    assert 'policy="stamp"' not in server.metrics()


def last_problem(server):
    return "".join(
        entry["problems"][0] for entry in harness.entries(server, "keeping the last good policies")[-1:]
    )


def test_generated_certificates_are_private_and_reused(tmp_path):
    first = tls.ServingCertificate(tmp_path / "certs", None)
    assert sorted(file.name for file in (tmp_path / "certs").iterdir()) == ["ca.crt", "tls.crt", "tls.key"]
    assert stat.S_IMODE((tmp_path / "certs" / "tls.key").stat().st_mode) == 0o600
    assert tls.ServingCertificate(tmp_path / "certs", None).pair == first.pair


def test_half_a_pair_is_an_error_and_is_not_overwritten(tmp_path):
    (tmp_path / "tls.key").write_text("precious")
    with pytest.raises(keypairs.CertificateError, match=r"tls\.crt: No such file"):
        tls.ServingCertificate(tmp_path, None)
    assert (tmp_path / "tls.key").read_text() == "precious"


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_tls_1_2_is_the_oldest_version(server):
    context = server.trust()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    assert server.post(harness.review(), context=context)[0] == 200
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises((ssl.SSLError, ConnectionResetError), match=r"(?i)protocol version|EOF|reset"):
        server.post(harness.review(), context=context)


def test_a_mounted_certificate_reloads_and_a_bad_one_is_passed_over(tmp_path):
    now = datetime.now(UTC)
    authority = keypairs.authority(now - timedelta(days=100))
    first, second = (keypairs.leaf(authority, tls.LOOPBACK, now) for _ in range(2))
    expired = keypairs.leaf(authority, tls.LOOPBACK, now - timedelta(days=99))

    def mount(chain, key):
        harness.mount(tmp_path / "certs", {"ca.crt": authority.chain, "tls.crt": chain, "tls.key": key})

    mount(first.chain, first.key)
    with harness.Standalone(tmp_path) as server:
        for chain, key, problem in (
            (second.chain, first.key, "belong"),
            (expired.chain, expired.key, "expired"),
        ):
            mount(chain, key)
            processes.wait_for(lambda problem=problem: problem in server.log(), problem)
            assert harness.served_certificate(server.port) == first.certificate
            assert harness.metric(server, "raypolicy_certificate_failing") == 1
        mount(second.chain, second.key)
        processes.wait_for(
            lambda: harness.served_certificate(server.port) == second.certificate, "the reload"
        )
        assert server.labels() == {"tier": "none"}
        assert harness.metric(server, "raypolicy_certificate_failing") == 0
        expiry = harness.metric(server, "raypolicy_certificate_expiry_timestamp_seconds")
        assert expiry == second.certificate.not_valid_after_utc.timestamp()


def test_a_client_ca_admits_only_its_clients_and_can_be_replaced(tmp_path):
    now = datetime.now(UTC)
    old, new = keypairs.authority(now), keypairs.authority(now)
    (tmp_path / "clients.crt").write_bytes(old.chain)

    def admits(authority):
        context = server.trust()
        if authority:
            pair = keypairs.leaf(authority, ["client"], now, purpose=ExtendedKeyUsageOID.CLIENT_AUTH)
            (tmp_path / "client.pem").write_bytes(pair.chain + pair.key)
            context.load_cert_chain(tmp_path / "client.pem")
        try:
            return server.post(harness.review(), context=context)[0] == 200
        except OSError:
            return False

    with harness.Standalone(tmp_path, "--client-ca", tmp_path / "clients.crt") as server:
        assert [admits(old), admits(new), admits(None)] == [True, False, False]
        (tmp_path / "clients.crt").write_bytes(new.chain)
        processes.wait_for(lambda: admits(new), "the new client CA")
        assert [admits(old), admits(None)] == [False, False]
