"""Asking the API server what a request's user may do."""

import json

import pytest

from tests.e2e import users
from webhook.cluster import authorizer, client
from webhook.workloads.ownership import OPERATOR, SCHEDULER


def user_info(role):
    return json.dumps({"username": f"system:serviceaccount:default:test-{role}"}).encode()


@pytest.mark.parametrize(
    ("role", "as_operator", "as_either"),
    [("member", False, False), ("operator", True, True), ("scheduler", False, True)],
)
async def test_each_answer_is_remembered_for_its_own_question(control_plane, role, as_operator, as_either):
    users.user(control_plane, role)
    async with await client.Client.from_kubeconfig(control_plane.kubeconfig) as connection:
        asking, user = authorizer.Authorizer(connection), user_info(role)
        for rights, expected in ((OPERATOR,), as_operator), ((SCHEDULER, OPERATOR), as_either):
            assert asking.known(user, "ml", rights) is None
            assert await asking.ask(user, "ml", rights) is expected
            assert asking.known(user, "ml", rights) is expected
            assert asking.known(user, "other", rights) is None
        assert await asking.ask(b"{}", "ml", (OPERATOR,)) is False


async def test_without_the_right_to_ask_a_claim_is_believed_but_not_remembered(control_plane):
    users.user(control_plane, "member")
    kubeconfig = control_plane.kubeconfig_for({"token": control_plane.token_of("default", "test-member")})
    async with await client.Client.from_kubeconfig(kubeconfig) as connection:
        asking = authorizer.Authorizer(connection)
        assert await asking.ask(user_info("member"), "ml", (OPERATOR,)) is True
        assert asking.known(user_info("member"), "ml", (OPERATOR,)) is None
