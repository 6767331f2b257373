"""What roots and operators write: Terms, the policy and mcp.json."""

import json

import pytest

from sizes import KIB, MIB, nested
from waiting import until

pytestmark = pytest.mark.soak

PERMIT = "permit (principal, action, resource)"
# The policy for a size or a depth, and the limit.
POLICIES = {
    "file": (lambda n: ((PERMIT + ";").ljust(8 * KIB) * 128).ljust(n), MIB),
    "rule": (lambda n: PERMIT.ljust(n) + ";", 16 * KIB),
    "brackets": (lambda n: f"{PERMIT} when {{{'(' * (n - 1)}true{')' * (n - 1)}}};", 32),
    "id": (lambda n: f'@id("{"x" * n}") {PERMIT};', 256),
}
# The Terms for a length or a count, the limit, and words of the refusal.
TERMS = {
    "globs": (lambda n: f"allow = {[f'tool_{number}' for number in range(n)]}", 1024, "1024"),
    "glob": (lambda n: f"allow = ['{'x' * n}']", 512, "512"),
    "calls": (lambda n: f"calls_per_hour = {n}", 1_000_000, "1000000"),
}


@pytest.fixture
def reload(node):
    """Gives the node's complaint about an mcp.json, or None if it takes it."""

    def health():
        return node.request("/health")[1]

    def load(text):
        (node.directory / "next.json").write_bytes(text)
        before = health()
        (node.directory / "next.json").replace(node.directory / "mcp.json")
        until("the node has read it", lambda: state(health()) != state(before))
        return health()["upstreams_problem"]

    def state(report):
        return report["upstreams_problem"], set(report["upstreams"])

    original = (node.directory / "mcp.json").read_bytes()
    yield load
    assert load(original) is None


def with_servers(node, names):
    """Beside the tame one. Their program ends at once."""
    tame = json.loads((node.directory / "mcp.json").read_text())["mcpServers"]["mock"]
    return json.dumps({"mcpServers": {"mock": tame} | {name: {"command": "true"} for name in names}}).encode()


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_at_a_limit_is_taken_and_one_more_is_refused(node, name):
    (make, limit), file = POLICIES[name], node.directory / "policy.cedar"
    file.write_text(make(limit))
    assert node.refusal("policy", "check", file) is None
    file.write_text(make(limit + 1))
    assert "a policy has at most" in node.refusal("policy", "check", file)


@pytest.mark.parametrize("name", TERMS)
def test_terms_at_a_limit_are_taken_and_one_more_is_refused(node, name, tmp_path):
    (make, limit, words), file = TERMS[name], tmp_path / f"{name}.toml"
    file.write_text(make(limit))
    assert node.refusal("agent", "apply", tmp_path, "--yes") is None
    file.write_text(make(limit + 1))
    assert words in node.refusal("agent", "apply", tmp_path, "--yes").replace(",", "")


def test_an_agents_name_has_at_most_128_bytes(node):
    assert node.refusal("agent", "create", "x" * 128, "--allow", "*") is None
    assert "128" in node.refusal("agent", "create", "x" * 129, "--allow", "*")


def test_deeply_nested_terms_are_refused(node, tmp_path):
    (tmp_path / "deep.toml").write_bytes(b"allow = " + nested(100_000))
    assert "deep.toml" in node.refusal("agent", "apply", tmp_path, "--yes")


def test_a_servers_name_has_at_most_64_bytes(node, reload):
    assert reload(with_servers(node, ["x" * 64])) is None
    assert "64" in reload(with_servers(node, ["x" * 65]))


def test_there_are_at_most_256_servers(node, reload):
    assert reload(with_servers(node, [f"s{number}" for number in range(255)])) is None
    assert "256" in reload(with_servers(node, [f"s{number}" for number in range(256)]))


def test_a_deeply_nested_mcp_json_leaves_the_old_servers(reload, judge):
    assert reload(b'{"mcpServers":' + nested(100_000) + b"}")
    judge.caller.succeed()


def test_the_log_is_intact(assert_intact):
    assert_intact()
