"""Issuing and rotating, on a virtual clock."""

from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509 import verification

from webhook.pki import keypairs, rotation

START = datetime(2030, 1, 1, tzinfo=UTC)
HOSTS = ["raypolicy.raypolicy-system.svc"]


def accepts(trusted, leaf, now, host=HOSTS[0]):
    policy = verification.PolicyBuilder().store(verification.Store(list(trusted))).time(now)
    try:
        policy.build_server_verifier(x509.DNSName(host)).verify(leaf.certificate, [])
    except verification.VerificationError:
        return False
    return True


def test_a_leaf_is_accepted_for_its_own_name_and_ca_alone():
    keyring = rotation.Keyring.new(HOSTS, START)
    assert accepts(keyring.trusted, keyring.leaf, START)
    assert accepts(keyring.trusted, keyring.leaf, START - timedelta(minutes=30))
    assert not accepts(keyring.trusted, keyring.leaf, START, "other.svc")
    assert not accepts([keypairs.authority(START).certificate], keyring.leaf, START)


def test_a_pair_never_shows_its_key():
    assert "PRIVATE" not in repr(rotation.Keyring.new(HOSTS, START))


@pytest.mark.parametrize(
    ("damage", "days", "message"),
    [
        (lambda files: files.pop("ca.key"), 0, "ca.key is missing"),
        (lambda files: files.update({"tls.crt": b"junk"}), 0, "not in PEM format"),
        (lambda files: files.update({"tls.key": files["tls.key"][:90]}), 0, "not an unencrypted private key"),
        (lambda files: files.update({"tls.key": files["ca.key"]}), 0, "does not belong"),
        (lambda files: files.update(foreign_leaf()), 0, "no CA in ca.crt signed"),
        (lambda files: None, -1, "not valid before"),
        (lambda files: None, 91, "expired"),
    ],
)
def test_a_damaged_keyring_is_refused_with_the_reason(damage, days, message):
    files = rotation.Keyring.new(HOSTS, START).files()
    damage(files)
    with pytest.raises(keypairs.CertificateError, match=message):
        rotation.Keyring.of(files, START + timedelta(days=days))


def foreign_leaf():
    leaf = rotation.Keyring.new(HOSTS, START).leaf
    return {"tls.crt": leaf.chain, "tls.key": leaf.key}


def test_for_fifteen_years_either_side_may_lag_a_step_and_still_be_trusted():
    keyring, steps = rotation.Keyring.new(HOSTS, START), []
    for day in range(0, 15 * 365, 5):
        now = START + timedelta(days=day)
        while step := rotation.advance(keyring, HOSTS, now, authority_trusted=True):
            before, keyring = keyring, rotation.Keyring.of(step[0].files(), now)
            assert accepts(before.trusted, keyring.leaf, now)
            assert accepts(keyring.trusted, before.leaf, now)
            steps.append(step[1])
        assert keyring.leaf.certificate.not_valid_after_utc - now >= timedelta(days=30)
    replaced = ["added a new CA", "issued a certificate from the new CA", "dropped the old CA"]
    assert [step for step in steps if step != "renewed the certificate"] == 2 * replaced
    assert len(keyring.trusted) == 1


def test_a_new_ca_signs_nothing_until_it_is_trusted():
    keyring = rotation.Keyring.new(HOSTS, START).with_new_authority(START)
    assert rotation.advance(keyring, HOSTS, START + timedelta(days=70), authority_trusted=False) is None


def test_the_old_ca_stays_for_a_day_after_its_last_leaf():
    keyring = rotation.Keyring.new(HOSTS, START).with_new_authority(START).with_new_leaf(HOSTS, START)
    assert rotation.advance(keyring, HOSTS, START + timedelta(hours=23), authority_trusted=True) is None
    after, _ = rotation.advance(keyring, HOSTS, START + timedelta(hours=24), authority_trusted=True)
    assert after.trusted == (keyring.authority.certificate,)


def test_a_renamed_service_gets_a_certificate_for_its_name():
    after, _ = rotation.advance(
        rotation.Keyring.new(HOSTS, START), ["a.b.svc"], START, authority_trusted=True
    )
    assert accepts(after.trusted, after.leaf, START, "a.b.svc")
