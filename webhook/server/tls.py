"""The serving certificate. It is replaced without a restart, and only by one that has been checked."""

import asyncio
import logging
import os
import ssl
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from webhook.pki import keypairs
from webhook.pki.keypairs import KeyPair

log = logging.getLogger(__name__)

LOOPBACK = ("localhost", "127.0.0.1", "::1")
POLL_SECONDS = 1.0


class ServingCertificate:
    """`context` is for the listening socket. It hands each handshake to the newest good certificate."""

    def __init__(self, directory: Path | None, client_ca: Path | None) -> None:
        """Without a directory, certificates arrive through `use`. Raises CertificateError for bad files."""
        self.pair: KeyPair | None = None
        self.problem = ""
        self._directory = directory
        self._client_ca = client_ca
        self._client_trust: bytes | None = None
        self._current = self.context = self._new_context(self._read_client_trust())
        self.context.sni_callback = self._choose
        if directory is not None and not any((directory / name).exists() for name in ("tls.crt", "tls.key")):
            generate(directory)
        self.reload()

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = self._current

    def use(self, pair: KeyPair) -> None:
        self._swap(pair, self._client_trust if self.pair else self._read_client_trust())

    def reload(self) -> None:
        """Load the files if they have changed, or raise CertificateError and keep what is in use."""
        directory = self._directory
        pair = KeyPair(_read(directory / "tls.crt"), _read(directory / "tls.key")) if directory else self.pair
        if pair is not None:
            self._swap(pair, self._read_client_trust())

    async def follow(self, report: Callable[[str, str], Awaitable[None]]) -> None:
        failure = ""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                self.reload()
            except keypairs.CertificateError as error:
                # Two files are not replaced at once, so a failure is reported only if it repeats.
                if str(error) == failure != self.problem:
                    self.problem = failure
                    log.error("keeping the last good certificate", extra={"error": failure})
                    await report("CertificateReloadFailed", failure)
                failure = str(error)
            else:
                self.problem = failure = ""

    def _swap(self, pair: KeyPair, client_trust: bytes | None) -> None:
        if (pair, client_trust) == (self.pair, self._client_trust):
            return
        pair.check(datetime.now(UTC))
        context = self._new_context(client_trust)
        # The ssl module loads keys from files alone. This one is readable only by us.
        with tempfile.NamedTemporaryFile() as file:
            file.write(pair.chain + b"\n" + pair.key)
            file.flush()
            try:
                context.load_cert_chain(file.name)
            except ssl.SSLError as error:
                raise keypairs.CertificateError(f"the certificate cannot be served: {error.reason}") from None
        self._current, self.pair, self._client_trust = context, pair, client_trust
        serial, expiry = pair.certificate.serial_number, pair.certificate.not_valid_after_utc
        log.info("loaded a certificate", extra={"serial": f"{serial:x}", "expires": expiry.isoformat()})

    def _read_client_trust(self) -> bytes | None:
        return _read(self._client_ca) if self._client_ca else None

    def _new_context(self, client_trust: bytes | None) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.set_alpn_protocols(["http/1.1"])
        # A resumed session would outlive the withdrawal of the client CA that admitted it.
        context.options |= ssl.OP_NO_TICKET
        context.num_tickets = 0
        if client_trust is not None:
            try:
                context.load_verify_locations(
                    cadata=keypairs.bundle(keypairs.certificates(client_trust)).decode()
                )
            except keypairs.CertificateError as error:
                raise keypairs.CertificateError(f"{self._client_ca}: {error}") from None
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def collect(self) -> Iterator[Metric]:
        if self.pair is not None:
            yield GaugeMetricFamily(
                "raypolicy_certificate_expiry_timestamp_seconds",
                "When the certificate being served expires.",
                self.pair.certificate.not_valid_after_utc.timestamp(),
            )


def generate(directory: Path) -> None:
    """Write a certificate for loopback, and the CA that signed it. The CA's key is not kept."""
    now = datetime.now(UTC)
    authority = keypairs.authority(now)
    leaf = keypairs.leaf(authority, LOOPBACK, now, timedelta(days=825))  # The longest that macOS accepts.
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "ca.crt").write_bytes(authority.chain)
    with open(os.open(directory / "tls.key", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(leaf.key)
    (directory / "tls.crt").write_bytes(leaf.chain)
    log.info("made a certificate for loopback", extra={"ca": str(directory / "ca.crt")})


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise keypairs.CertificateError(f"{file}: {error.strerror}") from None
