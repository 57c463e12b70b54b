"""Rotates the CA and the certificate that replicas share.

A CA is replaced in three steps, so that at every moment the API server trusts whatever any replica serves:
the new CA joins the bundle; once it is trusted, it signs a new leaf; a day later the old CA leaves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

from cryptography import x509

from webhook.pki import keypairs
from webhook.pki.keypairs import KeyPair

OVERLAP = timedelta(days=1)
"""How long an old CA stays trusted after it has signed its last leaf, for replicas that are cut off."""


@dataclass(frozen=True)
class Keyring:
    authority: KeyPair
    """The newest CA. It signs every new leaf."""
    leaf: KeyPair
    retiring: tuple[x509.Certificate, ...] = ()
    """Earlier CAs, whose leaves may still be in use."""

    @classmethod
    def new(cls, hosts: Sequence[str], now: datetime, retiring: Sequence[x509.Certificate] = ()) -> Self:
        authority = keypairs.authority(now)
        return cls(authority, keypairs.leaf(authority, hosts, now), tuple(dict.fromkeys(retiring)))

    @classmethod
    def of(cls, files: Mapping[str, bytes], now: datetime) -> Self:
        """Read what `files()` wrote. Raises CertificateError if it is damaged or has expired."""
        try:
            newest, *retiring = keypairs.certificates(files["ca.crt"])
            authority = KeyPair(keypairs.bundle([newest]), files["ca.key"])
            keyring = cls(authority, KeyPair(files["tls.crt"], files["tls.key"]), tuple(retiring))
        except KeyError as error:
            raise keypairs.CertificateError(f"{error.args[0]} is missing") from None
        keyring.authority.check(now)
        keyring.leaf.check(now)
        keyring.issuer()
        return keyring

    def files(self) -> dict[str, bytes]:
        return {
            "ca.crt": keypairs.bundle(self.trusted),
            "ca.key": self.authority.key,
            "tls.crt": self.leaf.chain,
            "tls.key": self.leaf.key,
        }

    @property
    def trusted(self) -> tuple[x509.Certificate, ...]:
        return (self.authority.certificate, *self.retiring)

    def issuer(self) -> x509.Certificate:
        """The CA that signed the leaf."""
        for candidate in self.trusted:
            if keypairs.signed_by(self.leaf.certificate, candidate):
                return candidate
        raise keypairs.CertificateError("no CA in ca.crt signed tls.crt")

    def with_new_authority(self, now: datetime) -> Self:
        return replace(self, authority=keypairs.authority(now), retiring=self.trusted)

    def with_new_leaf(self, hosts: Sequence[str], now: datetime) -> Self:
        return replace(self, leaf=keypairs.leaf(self.authority, hosts, now))


def advance(
    keyring: Keyring, hosts: Sequence[str], now: datetime, *, authority_trusted: bool, requested: str = ""
) -> tuple[Keyring, str] | None:
    """Return the keyring after the next step and a description of that step, or None if none is due.

    `authority_trusted` says that the API server is known to trust the newest CA. `requested` is "ca" or
    "leaf", for an admin who does not want to wait.
    """
    if requested == "ca" or _due_for_renewal(keyring.authority, now):
        return keyring.with_new_authority(now), "added a new CA"
    if keyring.issuer() != keyring.authority.certificate:
        if not authority_trusted:
            return None
        return keyring.with_new_leaf(hosts, now), "issued a certificate from the new CA"
    misnamed = not set(hosts) <= set(keypairs.dns_names(keyring.leaf.certificate))
    if requested == "leaf" or misnamed or _due_for_renewal(keyring.leaf, now):
        return keyring.with_new_leaf(hosts, now), "renewed the certificate"
    if keyring.retiring and now - keypairs.issued_at(keyring.leaf.certificate) >= OVERLAP:
        return replace(keyring, retiring=()), "dropped the old CA"
    return None


def _due_for_renewal(pair: KeyPair, now: datetime) -> bool:
    """Whether a third of its life or less is left."""
    start, end = keypairs.issued_at(pair.certificate), pair.certificate.not_valid_after_utc
    return end - now <= (end - start) / 3
