"""The Secret through which replicas share a certificate, and the caBundle that makes it trusted.

The Secret is the source of truth. Any replica may take the next step of a rotation. Each write carries the
resourceVersion that it read, so only one succeeds. TLS therefore does not depend on leader election.
"""

import asyncio
import base64
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509

from webhook.cluster import client, events
from webhook.cluster.webhook_configurations import MUTATING, VALIDATING, find_validating
from webhook.documents.paths import Json
from webhook.pki import keypairs, rotation

log = logging.getLogger(__name__)

SECRETS = "v1/secrets"
FORMAT_KEY = "raypolicy.io/format"
FORMAT = "1"
ROTATE_KEY = "raypolicy.io/rotate"

POLL_SECONDS = 1.0
TRUST_SECONDS = 5.0
"""How long a CA is in the caBundle before we rely on it: each API server learns of it from its own watch."""


@dataclass(frozen=True)
class ResourceNames:
    secret: str
    service: str
    configuration: str


class CertificateRotator:
    def __init__(self, connection: client.Client, names: ResourceNames) -> None:
        self.problem = ""
        self._client = connection
        self._names = names
        self._secret_path = client.path(SECRETS, connection.namespace, names.secret)
        self._mutating_path = client.path(MUTATING, name=names.configuration)
        self._validating_path = client.path(VALIDATING, name=names.configuration)
        self._hosts = [f"{names.service}.{connection.namespace}.svc"]
        self._serving: rotation.Keyring | None = None
        self._trusted_since: dict[x509.Certificate, float] = {}

    async def run(self, issued: Callable[[keypairs.KeyPair], None], record_event: events.Recorder) -> None:
        while True:
            try:
                await self._step(issued)
                self.problem = ""
            except (client.ApiError, keypairs.CertificateError, OSError) as error:
                lost_race = isinstance(error, client.ApiError) and error.status == 409
                if not lost_race and str(error) != self.problem:
                    self.problem = str(error)
                    log.error("cannot keep the shared certificate", extra={"error": self.problem})
                    await record_event("CertificateFailed", self.problem)
            await asyncio.sleep(POLL_SECONDS)

    async def _step(self, issued: Callable[[keypairs.KeyPair], None]) -> None:
        # In this order, a bundle from an older Secret can never overwrite one from a newer.
        configuration = await self._client.find(self._mutating_path)
        validating = await find_validating(self._client, self._names.configuration)
        configurations = {self._mutating_path: configuration, self._validating_path: validating}
        secret = await self._client.find(self._secret_path)
        now = datetime.now(UTC)
        keyring = await self._reconcile_secret(secret, configuration, now)
        try:
            await self._inject(configurations, keyring)
        finally:
            self._serve_if_trusted(keyring, issued, now)

    async def _reconcile_secret(
        self, secret: Json | None, configuration: Json | None, now: datetime
    ) -> rotation.Keyring:
        """Take the next step of the rotation if one is due, and return what the Secret then holds."""
        annotations = (secret or {}).get("metadata", {}).get("annotations") or {}
        files = {name: base64.b64decode(text) for name, text in ((secret or {}).get("data") or {}).items()}
        if any(files.values()) and annotations.get(FORMAT_KEY) != FORMAT:
            return self._read_foreign_secret(annotations.get(FORMAT_KEY), files, now)
        try:
            keyring = rotation.Keyring.of(files, now)
        except keypairs.CertificateError as error:
            # Other replicas may still serve what the Secret held, so their CAs stay for the overlap.
            known = [*(self._serving.trusted if self._serving else ()), *_injected_authorities(configuration)]
            keyring = rotation.Keyring.new(self._hosts, now, known)
            await self._store(secret, keyring, f"started afresh, as {error}" if files else "made a CA")
            return keyring
        requested = annotations.get(ROTATE_KEY, "")
        trusted = self._trusted(keyring.authority.certificate)
        if step := rotation.advance(
            keyring, self._hosts, now, authority_trusted=trusted, requested=requested
        ):
            await self._store(secret, *step)
            return step[0]
        return keyring

    def _read_foreign_secret(
        self, version: str | None, files: dict[str, bytes], now: datetime
    ) -> rotation.Keyring:
        """Read a Secret that we must not rewrite. One from a later release is served if it is readable."""
        if version is None:
            raise keypairs.CertificateError(
                f"Secret {self._names.secret} was not made by raypolicy; delete it, or mount it as --cert-dir"
            )
        try:
            return rotation.Keyring.of(files, now)
        except keypairs.CertificateError as error:
            message = f"Secret {self._names.secret} has format {version}, not {FORMAT}, and {error}"
            raise keypairs.CertificateError(f"{message}; upgrade raypolicy, or delete the Secret") from None

    async def _store(self, secret: Json | None, keyring: rotation.Keyring, step: str) -> None:
        body = secret or {"metadata": {"name": self._names.secret}, "type": "kubernetes.io/tls"}
        annotations = body["metadata"].setdefault("annotations", {})
        annotations.pop(ROTATE_KEY, None)
        annotations[FORMAT_KEY] = FORMAT
        body["data"] = {name: base64.b64encode(data).decode() for name, data in keyring.files().items()}
        if secret is None:
            await self._client.create(client.path(SECRETS, self._client.namespace), body)
        else:
            await self._client.replace(self._secret_path, body)
        log.info("updated the certificate Secret", extra={"step": step})

    async def _inject(self, configurations: dict[str, Json | None], keyring: rotation.Keyring) -> None:
        """Write the CAs into each hook's caBundle. With no configuration, every CA counts as trusted."""
        bundle = base64.b64encode(keypairs.bundle(keyring.trusted)).decode()
        for path, configuration in configurations.items():
            hooks = (configuration or {}).get("webhooks") or []
            stale = [hook["name"] for hook in hooks if hook["clientConfig"].get("caBundle") != bundle]
            if configuration and stale:
                self._record_trust(_injected_authorities(configuration))
                patch = {
                    "metadata": {"resourceVersion": configuration["metadata"]["resourceVersion"]},
                    "webhooks": [{"name": name, "clientConfig": {"caBundle": bundle}} for name in stale],
                }
                await self._client.patch(path, patch, kind="strategic-merge")
                log.info("injected the caBundle", extra={"kind": configuration["kind"]})
        self._record_trust(keyring.trusted)

    def _record_trust(self, authorities: Sequence[x509.Certificate]) -> None:
        now = time.monotonic()
        self._trusted_since = {each: self._trusted_since.get(each, now) for each in authorities}

    def _trusted(self, authority: x509.Certificate) -> bool:
        now = time.monotonic()
        return now - self._trusted_since.get(authority, now) >= TRUST_SECONDS

    def _serve_if_trusted(
        self, keyring: rotation.Keyring, issued: Callable[[keypairs.KeyPair], None], now: datetime
    ) -> None:
        """Serve the Secret's leaf, but not before the API server would accept it."""
        issuer = keyring.issuer()
        if issuer not in self._trusted_since:
            return
        # A replica that has just started cannot know how long the CA has been trusted. It serves at once if
        # there is only one CA, or if the leaf is old enough for the other replicas to be serving it.
        established = now - keypairs.issued_at(keyring.leaf.certificate) > timedelta(
            seconds=2 * TRUST_SECONDS
        )
        if self._serving is None:
            safe = established or not keyring.retiring
        else:
            safe = issuer == self._serving.issuer()
        if safe or self._trusted(issuer):
            issued(keyring.leaf)
            self._serving = keyring


def _injected_authorities(configuration: Json | None) -> list[x509.Certificate]:
    """The CAs that every hook of a configuration trusts."""
    try:
        bundles = [
            keypairs.certificates(base64.b64decode(hook["clientConfig"].get("caBundle", "")))
            for hook in (configuration or {}).get("webhooks") or ()
        ]
    except keypairs.CertificateError:
        return []
    return [each for each in bundles[0] if all(each in other for other in bundles)] if bundles else []
