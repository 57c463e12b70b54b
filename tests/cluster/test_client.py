"""The client, informers, namespace look-ups and the Lease, against the real API server."""

import asyncio
import contextlib
import copy

import pytest

from testbed import crds, processes
from tests.e2e import objects
from webhook.cluster import client, discovery, election, informers, namespaces


@pytest.fixture
async def connection(control_plane, namespace):
    control_plane.kubectl("create", "serviceaccount", "own", "-n", namespace)
    binding = ["own", "--clusterrole=cluster-admin", f"--serviceaccount={namespace}:own", "-n", namespace]
    control_plane.kubectl("create", "rolebinding", *binding)
    file = control_plane.kubeconfig_for({"token": control_plane.token_of(namespace, "own")}, namespace)
    async with await client.Client.from_kubeconfig(file) as opened:
        yield opened


@pytest.fixture
async def admin(control_plane):
    async with await client.Client.from_kubeconfig(control_plane.kubeconfig) as opened:
        yield opened


async def until(probe):
    await asyncio.to_thread(processes.wait_for, probe, "the expected state")


@contextlib.asynccontextmanager
async def running(coroutine):
    task = asyncio.create_task(coroutine)
    try:
        yield
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


def test_a_name_cannot_reach_another_path():
    assert (
        client.path("ray.io/v1/rayclusters", "a", "../b?c")
        == "/apis/ray.io/v1/namespaces/a/rayclusters/..%2Fb%3Fc"
    )
    with pytest.raises(client.ApiError):
        client.path("v1/secrets", "..")


async def test_a_list_comes_in_pages_and_errors_carry_the_servers_reason(connection, namespace):
    for name in "abcde":
        await connection.create(client.path("v1/configmaps", namespace), {"metadata": {"name": name}})
    pages = [page async for page in connection.pages(client.path("v1/configmaps", namespace), limit=2)]
    assert ["".join(item["metadata"]["name"] for item in page.objects()) for page in pages] == [
        "ab",
        "cd",
        "e",
    ]
    assert await connection.find(client.path("v1/configmaps", namespace, "absent")) is None
    with pytest.raises(client.ApiError, match="cannot list resource") as refusal:
        await connection.find(client.path("v1/secrets"))
    assert refusal.value.status == 403


async def test_a_listed_object_of_a_built_in_kind_is_the_same_as_a_fetched_one(connection, namespace):
    created = await connection.create(client.path("v1/configmaps", namespace), {"metadata": {"name": "a"}})
    assert [each async for each in connection.list(client.path("v1/configmaps", namespace))] == [created]


async def test_a_rotated_token_is_read_as_soon_as_the_old_one_is_refused(control_plane, connection, tmp_path):
    token = tmp_path / "token"
    token.write_text("expired\n")
    path = client.path("v1/configmaps", connection.namespace)
    async with await client.Client.from_kubeconfig(
        control_plane.kubeconfig_for({"tokenFile": str(token)})
    ) as own:
        with pytest.raises(client.ApiError, match="Unauthorized"):
            await own.get(path)
        token.write_text(control_plane.token_of(connection.namespace, "own") + "\n")
        assert (await own.get(path))["kind"] == "ConfigMapList"


async def test_inside_a_pod_the_service_account_is_used_and_read_again(
    control_plane, connection, tmp_path, monkeypatch
):
    (tmp_path / "token").write_text("expired")
    (tmp_path / "namespace").write_text(connection.namespace)
    monkeypatch.setattr(client.incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(client.incluster_config, "SERVICE_CERT_FILENAME", str(control_plane.ca_file))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(control_plane.port))
    async with await client.Client.in_cluster() as own:
        (tmp_path / "token").write_text(control_plane.token_of(connection.namespace, "own"))
        assert (await own.get(client.path("v1/configmaps", own.namespace)))["kind"] == "ConfigMapList"
    # A command with no kubeconfig does the same, as kubectl does.
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    async with await client.Client.from_kubeconfig() as own:
        assert (await own.get(client.path("v1/configmaps", own.namespace)))["kind"] == "ConfigMapList"


async def test_an_informer_whose_version_is_gone_lists_again_and_learns_what_it_missed(admin, namespace):
    path, changes = client.path("ray.io/v1/rayclusters", namespace), []
    informer = informers.Informer(
        admin, path, lambda item: item["metadata"]["uid"], lambda key, _: changes.append(key)
    )
    for name in "kept", "deleted":
        await admin.create(path, objects.cluster(namespace, name=name))
    async with running(informer.run()):
        await informer.synced.wait()
    await admin.delete(f"{path}/deleted")
    await admin.create(path, objects.cluster(namespace, name="added"))
    with pytest.raises(client.ApiError) as gone:
        async with admin.watch(path, "1") as events:
            await anext(events)
    assert gone.value.status == 410

    changes.clear()
    informer._version = "1"
    async with running(informer.run()):
        await until(lambda: len(changes) == 2)
        await admin.create(path, objects.cluster(namespace, name="watched"))
        await until(lambda: len(changes) == 3)
    assert changes == [f"{namespace}/{name}" for name in ("added", "deleted", "watched")]
    assert sorted(informer.items) == [f"{namespace}/{name}" for name in ("added", "kept", "watched")]


@pytest.mark.parametrize(
    ("refusals", "warnings"),
    [([429], 0), ([429] * (informers.BUSY_TRIES + 2), 1), ([429, 403, 403], 1), ([403], 1)],
)
async def test_a_failing_watch_is_logged_once_unless_the_api_server_is_only_busy_for_a_moment(
    admin, monkeypatch, caplog, refusals, warnings
):
    monkeypatch.setattr(informers, "MAX_RETRY_SECONDS", 0.2)
    left, pages = list(refusals), admin.pages

    def refusing(*arguments, **options):
        if left:
            raise client.ApiError(left.pop(0), "not now")
        return pages(*arguments, **options)

    monkeypatch.setattr(admin, "pages", refusing)
    informer = informers.Informer(admin, client.path("v1/namespaces"), informers.key_of, lambda *_: None)
    async with running(informer.run()):
        await informer.synced.wait()
    assert caplog.messages == ["a watch failed"] * warnings


async def test_a_namespace_that_the_watch_has_not_seen_opt_in_is_fetched(control_plane, admin):
    name = control_plane.namespace(opted_in=False, labels={"tier": "old"})
    known = namespaces.Namespaces(admin)
    async with running(known.informer.run()):
        await known.informer.synced.wait()
    control_plane.namespace(name, labels={"tier": "new"})
    assert known.get(name) is None
    first, second = await asyncio.gather(known.fetch(name), known.fetch(name))
    assert first is second
    assert first.labels["tier"] == "new"


async def test_a_namespace_that_cannot_be_read_is_not_guessed(connection):
    with pytest.raises(LookupError, match="forbidden"):
        await namespaces.Namespaces(connection).fetch("default")


async def test_while_the_watch_is_down_namespaces_are_fetched_or_else_remembered(control_plane):
    def allow(verbs):
        rules = [{"apiGroups": [""], "resources": ["namespaces"], "verbs": verbs}]
        role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "rules": rules}
        control_plane.api.apply(role | {"metadata": {"name": name}})

    async def tier():
        return (known.get(name) or await known.fetch(name)).labels["tier"]

    name = control_plane.namespace(labels={"tier": "listed"})
    allow(["get", "list"])
    control_plane.kubectl("create", "serviceaccount", "own", "-n", name)
    control_plane.kubectl(
        "create", "clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount={name}:own"
    )
    file = control_plane.kubeconfig_for({"token": control_plane.token_of(name, "own")})
    async with await client.Client.from_kubeconfig(file) as own:
        known = namespaces.Namespaces(own)
        async with running(known.informer.run()):
            await until(lambda: known.informer.synced.is_set() and known.informer.interrupted)
            control_plane.namespace(name, labels={"tier": "changed"})
            assert await tier() == "changed"
            allow(["list"])
            await asyncio.sleep(namespaces.FETCHED_SECONDS + 0.1)
            assert await tier() == "changed"
            allow(["list", "watch"])
            control_plane.namespace(name, labels={"tier": "watched"})
            await until(lambda: known.get(name) and known.get(name).labels["tier"] == "watched")


async def test_the_fields_of_rays_crds_follow_an_upgrade(control_plane, admin, shared, monkeypatch):
    monkeypatch.setattr(discovery, "DEFINITION_SECONDS", 0)
    (current,) = [crd for crd in crds.of("kuberay") if crd["spec"]["names"]["kind"] == "RayCluster"]
    older = copy.deepcopy(current)
    schema = next(each for each in older["spec"]["versions"] if each["name"] == "v1")["schema"][
        "openAPIV3Schema"
    ]
    del schema["properties"]["spec"]["properties"]["autoscalerOptions"]["properties"]["version"]
    found = discovery.Discovery(admin)
    await found.refresh()
    assert found.fields["RayCluster"]["spec"]["autoscalerOptions"]["version"] is None
    before = found.fields
    await found.refresh()
    assert found.fields is before
    try:
        control_plane.apply_crds([older])
        await found.refresh()
        assert "version" not in found.fields["RayCluster"]["spec"]["autoscalerOptions"]
        assert found.fields["RayJob"] is before["RayJob"]
    finally:
        control_plane.apply_crds([current])


async def test_one_replica_leads_and_hands_over_when_it_stops(connection):
    working = []

    async def work():
        working.append(None)
        try:
            await asyncio.Event().wait()
        finally:
            working.pop()

    first, second = election.Election(connection, "same"), election.Election(connection, "same")
    lease = client.path(election.API, connection.namespace, election.NAME)
    async with contextlib.AsyncExitStack() as later:
        async with running(first.run(work)):
            await until(lambda: working)
            await later.enter_async_context(running(second.run(work)))
            await asyncio.sleep(0.5)
            assert (first.leading, second.leading, len(working)) == (True, False, 1)
        assert not (await connection.get(lease))["spec"].get("holderIdentity", "").startswith(first._identity)
        await until(lambda: second.leading and len(working) == 1)
        await connection.patch(lease, {"spec": {"holderIdentity": "another"}})
        await until(lambda: not second.leading and not working)
