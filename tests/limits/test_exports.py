"""How many packs, packages and checks there may be at once."""

import pytest

from messages import REPORT, request
from waiting import until
from wire import OVER_LIMIT, Client, answered, reply_on

PACK = "/v1/evidence/pack"
pytestmark = pytest.mark.soak


@pytest.fixture(scope="module", autouse=True)
def _long_log(node):
    """Its pack is too long for the buffers between the node and a reader."""
    with Client(node, bearer=node.greedy.token) as greedy:
        for _ in range(60):
            assert greedy.ask("/", [request("tenzro_recordAuditEntry", REPORT)] * 32).has_succeeded


def stall_exports(node, client, count):
    stalled = client.begin_many(count, client.text(PACK, {"agent_did": node.greedy.did, "tool_calls": True}), True)
    until("each has begun or is refused", lambda: len(answered(stalled)) == count)
    return stalled


def status_of(connection):
    return int(connection.recv(12).split()[1])


@pytest.mark.usefixtures("restarted")
def test_a_readers_exports_past_six_are_refused_and_a_reader_that_stalls_loses_its_place(node, new_stranger):
    statuses = [status_of(stall_exports(node, new_stranger(), 1)[0]) for _ in range(7)]
    assert statuses == [200] * 6 + [429]
    late, params = new_stranger(), {"agent_did": node.agent.did}
    assert late.ask(PACK, params).refuses("too many exports")
    until("a place is free again", lambda: late.ask(PACK, params).status == 200, 180)


@pytest.mark.usefixtures("restarted")
def test_two_readers_stalled_exports_do_not_stop_anothers(node, greedy, stranger, accomplice):
    stall_exports(node, stranger, 16)
    stall_exports(node, greedy, 16)
    reply = accomplice.ask(PACK, {"agent_did": node.accomplice.did})
    assert reply.status == 200, reply


@pytest.mark.usefixtures("restarted")
def test_checks_past_sixteen_of_a_tenant_are_refused(tenant):
    replies = [reply_on(check) for check in tenant.begin_many(40, tenant.head("/v1/forensics/verify"))]
    refused = [reply for reply in replies if reply.status != 200]
    assert 0 < len(refused) <= 40 - 16
    assert all(reply.code == OVER_LIMIT and reply.says("16 of your checks") for reply in refused)


@pytest.mark.usefixtures("restarted")
def test_a_tenant_exports_120_packages_at_once_and_is_then_slowed(tenant):
    empty = {"purpose": "limits", "from": "2020-01-01", "to": "2020-01-02"}
    assert all(tenant.ask("/v1/forensics/export", empty).status == 201 for _ in range(120))
    until("one is refused", lambda: tenant.ask("/v1/forensics/export", empty).refuses("120 packages a minute"))


def test_the_log_is_intact(assert_intact):
    assert_intact()
