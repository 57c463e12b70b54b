"""Connecting by a kubeconfig. kubectl is the oracle: both must become the same user, or both must fail."""

import asyncio
import base64
import contextlib
import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from aiohttp import web
from cryptography.x509.oid import ExtendedKeyUsageOID

from webhook.cluster import client, proxies
from webhook.pki import keypairs

WHOAMI = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
V1 = "client.authentication.k8s.io/v1"
PLUGIN = f"""#!{sys.executable}
import json, os, sys
request = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
with open(os.environ["CALLS"], "a") as calls:
    print(json.dumps(request), file=calls)
if sys.argv[1] == "fail":
    sys.exit("your session has expired")
print(json.dumps({{"apiVersion": request["apiVersion"], "kind": "ExecCredential",
                  "status": json.loads(sys.argv[1])}}))
"""


class Home:
    """A user's home directory, with its kubeconfig files in a folder that is not the working directory."""

    def __init__(self, plane, directory, monkeypatch):
        self.plane, self.directory, self.monkeypatch = plane, directory, monkeypatch
        self.admin = json.loads(plane.kubeconfig.read_text())["users"][0]["user"]["token"]
        (directory / ".kube" / "bin").mkdir(parents=True)
        self.write("bin/login", PLUGIN).chmod(0o755)
        self.write("ca.crt", plane.ca_file.read_text())
        monkeypatch.chdir(directory)
        monkeypatch.setenv("HOME", str(directory))
        for name in ("KUBECONFIG", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)

    def write(self, name, text):
        (file := self.directory / ".kube" / name).write_text(text)
        return file

    def config(self, user, cluster=(), *, file="config", name="one"):
        cluster = {"server": self.plane.url, "certificate-authority": "ca.crt"} | dict(cluster)
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        }
        return self.write(file, json.dumps(config))

    def plugin(self, status, **more):
        return {
            "apiVersion": V1,
            "command": "./bin/login",
            "args": [status if isinstance(status, str) else json.dumps(status)],
            "env": [{"name": "CALLS", "value": str(self.directory / "calls")}],
            "interactiveMode": "IfAvailable",
        } | more

    def calls(self):
        return [json.loads(line) for line in (self.directory / "calls").read_text().splitlines()]

    async def both(self, *flags, **options):
        """Return who we are, or the error, once kubectl is known to agree."""
        command = [self.kubectl, "auth", "whoami", "-o", "json", *flags]
        theirs = await asyncio.to_thread(
            subprocess.run, command, input="", capture_output=True, text=True, timeout=120
        )
        try:
            async with await client.Client.from_kubeconfig(**options) as connection:
                ours = (await connection.create(WHOAMI, {}))["status"]["userInfo"]
        except client.ApiError as error:
            assert theirs.returncode, f"kubectl connects, and we say: {error}"
            return str(error)
        assert theirs.returncode == 0, f"we are {ours}, and kubectl says: {theirs.stderr}"
        assert ours == json.loads(theirs.stdout)["status"]["userInfo"]
        return ours


@pytest.fixture
def home(control_plane, program, tmp_path, monkeypatch):
    made = Home(control_plane, tmp_path, monkeypatch)
    made.kubectl = program("kubectl")
    return made


@pytest.fixture(scope="module")
def robot(control_plane):
    namespace = control_plane.namespace()
    control_plane.kubectl("create", "serviceaccount", "robot", "-n", namespace)
    return control_plane.token_of(namespace, "robot")


async def test_the_kubeconfigs_impersonation_is_used_and_flags_replace_it(home):
    extra = {"example.com/team": ["vision", "speech"]}
    home.config(
        {"token": home.admin, "as": "ana", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": extra}
    )
    who = await home.both()
    assert (who["username"], who["uid"], who["groups"][:2], who["extra"]) == ("ana", "7", ["a", "b"], extra)
    assert (await home.both("--as=bo", as_user="bo"))["username"] == "bo"
    assert (await home.both("--as-group=c", as_groups=["c"]))["groups"][0] == "c"
    home.config({"token": home.admin})
    assert "add --as" in await home.both("--as-group=c", as_groups=["c"])


async def test_the_first_file_wins_and_missing_or_empty_files_are_skipped(home, robot, monkeypatch):
    first = home.config({"token": robot}, file="first")
    same_names = home.config({"token": home.admin}, file="second")
    other = home.config({"token": home.admin}, file="third", name="other")
    files = [home.directory / "absent", home.write("empty", ""), first, same_names, other]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    assert (await home.both())["username"].endswith(":robot")
    assert (await home.both("--context=other", context="other"))["username"] == "admin"
    assert (await home.both(f"--kubeconfig={other}", file=other))["username"] == "admin"
    assert "no context typo" in await home.both("--context=typo", context="typo")


async def test_a_plugin_is_found_beside_the_kubeconfig_and_told_about_the_cluster(home):
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "ray"}}
    plugin = home.plugin({"token": home.admin}, provideClusterInfo=True)
    home.config({"exec": plugin}, {"extensions": [extension], "tls-server-name": "kubernetes"})
    assert (await home.both())["username"] == "admin"
    *_, theirs, ours = home.calls()
    assert ours == theirs
    assert ours["spec"]["cluster"]["config"] == {"audience": "ray"}


@pytest.mark.parametrize(
    ("status", "more", "message"),
    [
        ("fail", {}, "failed with exit code 1"),
        ({}, {}, "neither a token nor"),
        ({"clientCertificateData": "x"}, {}, "neither a token nor"),
        ("null", {}, "did not print an ExecCredential"),
        ({}, {"command": "no-such-plugin", "installHint": "Ask IT for it."}, "not installed. Ask IT for it."),
        ({"token": "x"}, {"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
async def test_a_failed_plugin_is_an_error_and_never_anonymous(home, status, more, message):
    home.config({"exec": home.plugin(status, **more)})
    assert message in await home.both()


@pytest.mark.parametrize(
    ("expiry", "calls"), [("2999-01-01T00:00:00Z", 1), (None, 1), ("2001-01-01T00:00:00Z", 4)]
)
async def test_a_plugin_runs_again_only_when_its_token_has_expired(home, expiry, calls):
    home.config({"exec": home.plugin({"token": home.admin, "expirationTimestamp": expiry})})
    async with await client.Client.from_kubeconfig() as connection:
        await asyncio.gather(*(connection.create(WHOAMI, {}) for _ in range(3)))
    assert len(home.calls()) == calls


async def test_a_token_file_beats_a_token_and_a_token_beats_a_plugin(home, robot):
    home.write("token", robot + "\n")
    home.config({"token": home.admin, "tokenFile": "token"})
    assert (await home.both())["username"].endswith(":robot")
    home.config({"token": home.admin, "exec": home.plugin("fail")})
    assert (await home.both())["username"] == "admin"


async def test_client_certificates_come_from_files_data_or_a_plugin(home):
    now = datetime.now(UTC)
    pair = keypairs.leaf(home.plane.client_authority, ["ana"], now, purpose=ExtendedKeyUsageOID.CLIENT_AUTH)
    home.write("me.crt", pair.chain.decode())
    home.write("me.key", pair.key.decode())
    chain, key = (base64.b64encode(pem).decode() for pem in (pair.chain, pair.key))
    for user in (
        {"client-certificate": "me.crt", "client-key": "me.key"},
        {"client-certificate-data": chain, "client-key-data": key, "exec": home.plugin("fail")},
        {
            "exec": home.plugin(
                {"clientCertificateData": pair.chain.decode(), "clientKeyData": pair.key.decode()}
            )
        },
    ):
        home.config(user)
        assert (await home.both())["username"] == "raypolicy"
    home.config({"client-certificate": "me.crt"})
    assert "needs client-key" in await home.both()


async def test_the_servers_certificate_is_checked_as_kubectl_checks_it(home):
    async def connect(cluster):
        home.config({"token": home.admin}, cluster)
        result = await home.both()
        return result if isinstance(result, str) else result["username"]

    data = base64.b64encode(home.plane.ca_file.read_bytes()).decode()
    assert await connect({"certificate-authority": None, "certificate-authority-data": data}) == "admin"
    assert await connect({"certificate-authority": None, "insecure-skip-tls-verify": True}) == "admin"
    assert "400" in await connect({"server": home.plane.url.removeprefix("https://")})
    assert "not both" in await connect({"insecure-skip-tls-verify": True})
    assert "not both" in await connect({"certificate-authority-data": data})
    assert "certificate verify failed" in await connect({"certificate-authority": None})
    assert "certificate verify failed" in await connect({"tls-server-name": "other.test"})


async def test_netrc_is_ignored(home):
    (home.directory / ".netrc").write_text("default login anonymous password me@example.com\n")
    home.config({"token": home.admin})
    assert (await home.both())["username"] == "admin"


async def test_an_expired_oidc_token_is_renewed_and_saved(home, robot, aiohttp_server):
    async def discovery(request):
        return web.json_response({"token_endpoint": str(request.url.with_path("/token"))})

    async def token(request):
        assert (await request.post())["refresh_token"] == "first"
        return web.json_response({"id_token": robot, "refresh_token": "second"})

    issuer = web.Application()
    issuer.add_routes([web.get("/.well-known/openid-configuration", discovery), web.post("/token", token)])
    url = str((await aiohttp_server(issuer)).make_url("")).rstrip("/")
    settings = {"client-id": "ray", "client-secret": "s", "idp-issuer-url": url, "refresh-token": "first"}
    file = home.config({"auth-provider": {"name": "oidc", "config": settings}})
    await (await client.Client.from_kubeconfig()).close()
    assert "refresh-token: second" in file.read_text()
    assert (await home.both())["username"].endswith(":robot")


@contextlib.asynccontextmanager
async def tunnel_to(port):
    """An HTTP proxy that sends every CONNECT to one local port. Yields its URL and the hosts asked for."""
    asked = []

    async def copy(source, sink):
        with contextlib.closing(sink), contextlib.suppress(ConnectionError):
            while data := await source.read(2**16):
                sink.write(data)

    async def serve(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        upstream = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(copy(reader, upstream[1]), copy(upstream[0], writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", asked


async def test_proxy_url_is_used_and_the_environments_proxy_is_not_for_loopback(home, monkeypatch):
    async with tunnel_to(home.plane.port) as (url, asked):
        monkeypatch.setenv("HTTPS_PROXY", url)
        home.config({"token": home.admin})
        assert (await home.both())["username"] == "admin"
        assert asked == []
        home.config({"token": home.admin}, {"proxy-url": url})
        assert (await home.both())["username"] == "admin"
        asked.clear()
        async with await client.Client.from_kubeconfig() as connection:
            await connection.create(WHOAMI, {})
        assert asked == [f"127.0.0.1:{home.plane.port}"]


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("10.96.0.1", "", False),
        ("10.96.0.1", "localhost, 10.96.0.0/12", True),
        ("10.112.0.1", "10.96.0.0/12", False),
        ("10.96.0.1", "10.96.0.1:443", True),
        ("10.96.0.1:6443", "10.96.0.1:443", False),
        ("10.96.0.1", "0.1", False),
        ("10.96.0.1", "fd00::/8,*", True),
        ("[fd00::1]", "fd00::/8", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
        ("api.example.com", "EXAMPLE.com", True),
        ("example.com", ".example.com", False),
        ("api.example.com", "*.example.com", True),
        ("notexample.com", "example.com,,10.0.0.0/8", False),
        ("api.example.com:6443", "example.com:443", False),
    ],
)
def test_no_proxy_follows_gos_rules(host, no_proxy, direct):
    environment = {"https_proxy": "proxy.example.com:3128", "NO_PROXY": no_proxy}
    chosen = proxies.from_environment(f"https://{host}", environment)
    assert chosen == ("" if direct else "http://proxy.example.com:3128")
