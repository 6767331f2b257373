"""The lengths and counts within a request."""

import pytest

from messages import REPORT, UNKNOWN_DOCUMENT, WILD, letter, request, tool_call
from sizes import KIB


def completion(size):
    params = {"ref": {"type": "ref/prompt", "name": "quick"}, "argument": {"name": "a", "value": "x" * size}}
    return request("completion/complete", params)


def report(**members):
    return request("tenzro_recordAuditEntry", REPORT | members)


# The path, the request for a length or a count, the limit, and words of the refusal.
FIELDS = {
    "items of evidence": ("/", lambda n: request("tenzro_verifyEvidence", {"items": [UNKNOWN_DOCUMENT] * n}), 16, "16"),
    "state keys": (
        "/",
        lambda n: request("tenzro_getState", {"keys": [{"payment": {"payment_id": "00" * 32}}] * n}),
        256,
        "256",
    ),
    "a report's action": ("/", lambda n: report(action="x" * n), 256, "256"),
    "a report's model": ("/", lambda n: report(kind="model_call", model_id="x" * n), 256, "256"),
    "an id, with its quotes": (WILD, lambda n: request("ping", id="x" * (n - 2)), KIB, "1 KiB"),
    "a URI": (WILD, lambda n: request("resources/read", {"uri": "a:".ljust(n, "x")}), 8 * KIB, "8192"),
    "an approval": (WILD, lambda n: tool_call("ok", _meta={"tenzro/approval": "x" * n}), 4 * KIB, "4096"),
    "a query": ("/mcp/compact", lambda n: tool_call("search", {"query": "x" * n}), 4 * KIB, "4096"),
    "a message's id, with its quotes": ("/a2a", lambda n: letter(messageId="x" * (n - 2)), KIB, "1024"),
}


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_at_its_limit_is_taken_and_one_more_is_refused(greedy, name):
    path, make, limit, words = FIELDS[name]
    assert greedy.ask(path, make(limit)).has_succeeded
    assert greedy.ask(path, make(limit + 1)).refuses(words)


def test_a_batch_has_at_most_32_calls(stranger):
    call = request("tenzro_blockNumber")
    assert stranger.ask("/", [call] * 32).body.count(b'"result"') == 32
    assert stranger.ask("/", [call] * 33).refuses("32")


def test_a_tools_name_has_at_most_256_bytes(greedy):
    assert greedy.ask(WILD, tool_call("x" * 256)).says("tenzro/entry")
    assert greedy.ask(WILD, tool_call("x" * 257)).refuses("256")


def test_a_completion_has_at_most_16_kib(greedy):
    assert greedy.ask(WILD, completion(16 * KIB - 200)).result["completion"]["values"] == ["done"]
    assert greedy.ask(WILD, completion(16 * KIB)).refuses("16384")


@pytest.mark.soak
def test_a_session_has_at_most_256_subscriptions(greedy):
    def subscribe(number):
        return greedy.ask(WILD, request("resources/subscribe", {"uri": f"a:{number}"}), {"Mcp-Session-Id": "s"})

    assert all(subscribe(number).has_succeeded for number in range(256))
    assert subscribe(256).refuses("256 subscriptions")


def test_a_message_refers_to_at_most_256_tasks(stranger):
    assert stranger.ask("/a2a", letter(referenceTaskIds=["t"] * 256)).has_succeeded
    assert stranger.ask("/a2a", letter(referenceTaskIds=["t"] * 257)).refuses("256")


def test_a_contexts_id_has_at_most_1_kib(stranger):
    assert stranger.ask("/a2a", letter(contextId="x" * KIB)).has_succeeded
    assert stranger.ask("/a2a", letter(contextId="x" * (KIB + 1))).refuses("1024")


def test_extension_headers_have_at_most_2_kib(greedy):
    assert greedy.ask("/a2a", letter(), {"A2A-Extensions": "x" * 2 * KIB}).has_succeeded
    assert greedy.ask("/a2a", letter(), {"A2A-Extensions": "x" * (2 * KIB + 1)}).refuses("2 KiB")


def test_a_page_has_at_most_4096_records(node, greedy):
    def page(limit):
        return greedy.ask("/", request("tenzro_getToolCallRecords", {"agent_did": node.greedy.did, "limit": limit}))

    assert page(4096).has_succeeded
    assert page(4097).refuses("4096")


def test_a_packs_purpose_has_at_most_1_kib(node, tenant):
    def export(size):
        return tenant.ask("/v1/evidence/pack", {"agent_did": node.greedy.did, "purpose": "x" * size})

    assert export(KIB).status == 200
    assert export(KIB + 1).refuses("1,024")


def test_a_packages_purpose_has_at_most_1_kib(tenant):
    assert tenant.ask("/v1/forensics/export", {"purpose": "x" * KIB}).status == 201
    assert tenant.ask("/v1/forensics/export", {"purpose": "x" * (KIB + 1)}).refuses("1024")


@pytest.mark.parametrize(("command", "days"), [("token", 7), ("client-secret", 366)])
def test_credentials_have_a_longest_life(node, command, days):
    assert node.refusal("agent", command, node.greedy.did, "--expires-in", f"{days}d") is None
    assert "seven days" in node.refusal("agent", command, node.greedy.did, "--expires-in", f"{days}d 1s")


def test_an_api_keys_name_has_at_most_128_bytes(node):
    assert node.refusal("access", "api-key", "--name", "x" * 128) is None
    assert "128 bytes" in node.refusal("access", "api-key", "--name", "x" * 129)


def test_a_dpop_proof_has_at_most_8_kib(node, stranger):
    secret = node.json("agent", "client-secret", node.greedy.did)
    form = f"grant_type=client_credentials&client_id={secret['client_id']}&client_secret={secret['client_secret']}"
    replies = [stranger.ask("/oauth/token", form.encode(), {"DPoP": "x" * size}) for size in (8 * KIB, 8 * KIB + 1)]
    assert [(reply.says("invalid_dpop_proof"), reply.says("too long")) for reply in replies] == [
        (True, False),
        (True, True),
    ]


def test_the_log_is_intact(assert_intact):
    assert_intact()
