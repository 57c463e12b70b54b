"""Whether raypolicy is installed so that the API server will call it and trust it."""

import base64
from collections.abc import Awaitable, Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from cryptography import x509

from webhook.cluster import certificates, client, discovery, namespaces
from webhook.documents.paths import Json
from webhook.pki import keypairs
from webhook.schedulers import kueue, registry
from webhook.tools import fleet
from webhook.workloads.namespaces import OPT_IN_LABEL

# Every issuer that we know of renews well before this.
EXPIRY_WARNING = timedelta(days=14)

Verdict = Literal["ok", "warning", "failed", "unknown"]
Answer = tuple[Verdict, str]


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Verdict
    detail: str


async def run(
    connection: client.Client, configuration: str, apis: Collection[str], now: datetime
) -> list[Check]:
    """Make every check. One that the user may not make is unknown, and does not stop the others."""
    hooks: list[Json] = []
    checks = [await _check("registration", _registration(connection, configuration, hooks))]
    if hooks:
        checks.append(Check("CA bundle", *bundle(hooks, now)))
    if hooks and checks[-1].verdict != "failed":
        checks.append(await _check("certificate", _certificate(connection, hooks, now)))
    checks.append(await _check("namespaces", _namespaces(connection)))
    has_ray = discovery.CLUSTERS in apis
    checks.append(
        Check("KubeRay", "ok", "installed") if has_ray else Check("KubeRay", "warning", fleet.NO_RAY)
    )
    return [*checks, Check("scheduler APIs", "ok", _schedulers(apis))]


async def _check(name: str, asking: Awaitable[Answer]) -> Check:
    try:
        return Check(name, *await asking)
    except client.ApiError as error:
        if error.status != 403:
            raise
        return Check(name, "unknown", str(error))


async def _registration(connection: client.Client, name: str, hooks: list[Json]) -> Answer:
    found = await connection.find(client.path(certificates.CONFIGURATIONS, name=name))
    hooks += (found or {}).get("webhooks") or ()
    covered = {
        resource for hook in hooks for rule in hook.get("rules") or () for resource in rule["resources"]
    }
    if found is None:
        return "failed", f"there is no MutatingWebhookConfiguration {name}"
    if "rayclusters" not in covered:
        return "failed", f"{name} does not cover rayclusters"
    return "ok", f"{name} covers {', '.join(sorted(covered))}"


def bundle(hooks: list[Json], now: datetime) -> Answer:
    ends = []
    for hook in hooks:
        try:
            ends.append(max(authority.not_valid_after_utc for authority in _authorities(hook)))
        except keypairs.CertificateError:
            return "failed", f"{hook['name']} has no usable caBundle; has a replica started?"
    return _expiry(min(ends), now)


async def _certificate(connection: client.Client, hooks: list[Json], now: datetime) -> Answer:
    service = hooks[0]["clientConfig"].get("service")
    if not service:
        return "unknown", "the webhook is registered by URL, so no Secret holds its certificate"
    query = {"fieldSelector": "type=kubernetes.io/tls"}
    secrets = await connection.get(client.path(certificates.SECRETS, service["namespace"]), query=query)
    return certificate(secrets["items"], hooks, f"{service['name']}.{service['namespace']}.svc", now)


def certificate(secrets: list[Json], hooks: list[Json], host: str, now: datetime) -> Answer:
    """Judge the newest Secret with a certificate for the Service, whoever issued it."""
    for secret in sorted(secrets, key=lambda each: each["metadata"]["creationTimestamp"], reverse=True):
        try:
            chain = keypairs.certificates(base64.b64decode(secret["data"]["tls.crt"]))
        except keypairs.CertificateError:
            continue
        if host not in keypairs.dns_names(chain[0]):
            continue
        name = f"Secret {secret['metadata']['name']}"
        for hook in hooks:
            trusted = _authorities(hook)
            if not any(link == ca or keypairs.signed_by(link, ca) for link in chain for ca in trusted):
                return "failed", f"{name} is not signed by the caBundle of {hook['name']}"
        verdict, detail = _expiry(chain[0].not_valid_after_utc, now)
        return verdict, f"{name}, {detail}"
    return "failed", f"no TLS Secret holds a certificate for {host}"


def _authorities(hook: Json) -> list[x509.Certificate]:
    return keypairs.certificates(base64.b64decode(hook["clientConfig"].get("caBundle") or ""))


def _expiry(end: datetime, now: datetime) -> Answer:
    if end < now:
        return "failed", f"expired on {end:%Y-%m-%d}"
    return "warning" if end - now < EXPIRY_WARNING else "ok", f"valid until {end:%Y-%m-%d}"


async def _namespaces(connection: client.Client) -> Answer:
    label = f"{OPT_IN_LABEL}=true"
    listing = connection.list(client.path(namespaces.API), selector=label, limit=500)
    names = [manifest["metadata"]["name"] async for manifest in listing]
    if not names:
        return "warning", f"none has opted in; run: kubectl label namespace NAME {label}"
    return "ok", f"{len(names)} opted in: {', '.join(names[:3])}{', ...' if names[3:] else ''}"


def _schedulers(apis: Collection[str]) -> str:
    wanted = {name: (each.api,) for name, each in registry.SCHEDULERS.items() if each.api}
    present = {
        name: any(api in apis for api in own) for name, own in {**wanted, kueue.NAME: kueue.APIS}.items()
    }
    groups = (
        (word, [name for name in present if present[name] == state])
        for word, state in (("installed", True), ("absent", False))
    )
    return "; ".join(f"{word}: {', '.join(names)}" for word, names in groups if names)
