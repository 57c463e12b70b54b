"""Whether raypolicy is installed so that the API server will call it and trust it."""

import base64
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509

from webhook.cluster import certificates, client, discovery, namespaces, replica_reports
from webhook.cluster.replica_reports import ReplicaReport
from webhook.cluster.webhook_configurations import MUTATING, VALIDATING
from webhook.documents import paths, selectors
from webhook.documents.paths import Json
from webhook.pki import keypairs
from webhook.registration.hooks import CLUSTERS_HOOK, FOLLOW_POLICIES, GENERATED_SUFFIX
from webhook.schedulers import kueue, registry
from webhook.tools import checks, fleet, live_checks
from webhook.tools.checks import Answer, Check
from webhook.workloads.namespaces import OPT_IN_LABEL

CONFIGURATION = "00-raypolicy"
SYSTEM_NAMESPACE = "raypolicy-system"

# Every issuer that we know of renews well before this.
EXPIRY_WARNING = timedelta(days=14)


@dataclass(frozen=True)
class Health:
    checks: list[Check]
    replicas: list[ReplicaReport]


async def run(
    connection: client.Client,
    configuration: str,
    apis: Collection[str],
    now: datetime,
    *,
    namespace: str,
    home: str | None,
) -> Health:
    """Make every check. The dry run is made in `namespace` if that has opted in; `home` is the install's."""
    hooks: list[Json] = []
    try:
        mutating = await connection.find(client.path(MUTATING, name=configuration))
        validating = await connection.find(client.path(VALIDATING, name=configuration))
        hooks = [
            hook
            for each in (mutating, validating)
            if mutating and each
            for hook in each.get("webhooks") or ()
        ]
        made = [Check("registration", *registration(configuration, mutating, validating))]
    except client.ApiError as error:
        made = [checks.forbidden("registration", error)]
    if hooks:
        made.append(Check("CA bundle", *bundle(hooks, now)))
    if hooks and made[-1].verdict != "failed":
        made.append(await checks.if_allowed("certificate", _certificate(connection, hooks, now)))

    covered, namespaces_check = await _covered_namespaces(connection, hooks, namespace)
    has_ray = discovery.CLUSTERS in apis
    if has_ray:
        where = namespace if namespace in covered else next(iter(covered), None)
        made.append(Check("admission", *await live_checks.admission(connection, where)))

    reports: list[ReplicaReport] = []
    home = home or _namespace_of(hooks)
    try:
        reports = await replica_reports.read(connection, home)
        made.append(Check("replicas", *live_checks.replicas(reports, home)))
    except client.ApiError as error:
        made.append(checks.forbidden("replicas", error))
    if reports:
        made.append(Check("policies", *live_checks.policies(reports)))

    made += [
        namespaces_check,
        await checks.if_allowed("roles", live_checks.roles(connection)),
        Check("KubeRay", "ok", "installed") if has_ray else Check("KubeRay", "warning", fleet.NO_RAY),
        Check("scheduler APIs", "ok", _schedulers(apis)),
    ]
    return Health(made, reports)


async def system_namespace(connection: client.Client) -> str:
    """Return the namespace that raypolicy is installed in, going by the Service that it is registered at."""
    try:
        found = await connection.get(client.path(MUTATING, name=CONFIGURATION))
    except client.ApiError as error:
        if error.status not in (403, 404):
            raise
        return SYSTEM_NAMESPACE
    return _namespace_of(found.get("webhooks") or [])


def _namespace_of(hooks: list[Json]) -> str:
    return paths.get(hooks, (0, "clientConfig", "service", "namespace")) or SYSTEM_NAMESPACE


def registration(name: str, mutating: Json | None, validating: Json | None) -> Answer:
    if mutating is None:
        return "failed", f"there is no MutatingWebhookConfiguration {name}"
    hooks = mutating.get("webhooks") or ()
    covered = {
        resource for hook in hooks for rule in hook.get("rules") or () for resource in rule["resources"]
    }
    if "rayclusters" not in covered:
        return "failed", f"{name} does not cover rayclusters"
    if validating is None:
        return "failed", f"there is no ValidatingWebhookConfiguration {name}, so no require is checked"
    follows = paths.get(mutating, paths.annotation(FOLLOW_POLICIES)) == "true"
    if follows and not any(hook["name"].endswith(GENERATED_SUFFIX) for hook in hooks):
        return "warning", f"no leader has added the policies' own hooks to {name} yet"
    return "ok", f"{name} covers {', '.join(sorted(each for each in covered if '/' not in each))}"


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


async def _covered_namespaces(
    connection: client.Client, hooks: list[Json], own: str
) -> tuple[list[str], Check]:
    """Return the namespaces whose clusters should reach the webhook. A team member can see only their own."""
    label = f"{OPT_IN_LABEL}=true"
    try:
        listing = connection.list(client.path(namespaces.API), selector=label, limit=500)
        opted_in = [manifest["metadata"] async for manifest in listing]
    except client.ApiError as error:
        if error.status != 403:
            raise
        try:
            manifest = await connection.get(client.path(namespaces.API, name=own))
        except client.ApiError as refusal:
            return [], checks.forbidden("namespaces", refusal)
        if paths.get(manifest, paths.label(OPT_IN_LABEL)) != "true":
            return [], Check("namespaces", "warning", f"{own} has not opted in")
        return [own], Check("namespaces", "ok", f"{own} has opted in")
    selector = selectors.parse(paths.get(hooks, (paths.named(CLUSTERS_HOOK), "namespaceSelector")) or {})
    names = [
        each["name"]
        for each in opted_in
        if not (each.get("deletionTimestamp") or selectors.unmet(selector, each["labels"]))
    ]
    if not names:
        return [], Check(
            "namespaces", "warning", f"none has opted in; run: kubectl label namespace NAME {label}"
        )
    return names, Check(
        "namespaces", "ok", f"{len(names)} opted in: {', '.join(names[:3])}{', ...' if names[3:] else ''}"
    )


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
