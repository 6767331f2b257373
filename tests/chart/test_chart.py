import json
import os
import re
import shutil
import subprocess

import pytest
from waiting import until

from release import NAME, TOOLS, Pod, helm, render

LONE = {"image": "tenzro-evidence:0.1.0", "root": "did:tenzro:machine:" + "ab" * 32}
REPLICATED = {**LONE, "secret": "ours", "replica": {"url": "s3://evidence/ours"}}
POOL = {
    **REPLICATED,
    "pool": {"name": "main", "members": 5},
    "policy": 'permit (principal, action, resource); // "{{ }}"\n',
}


@pytest.mark.parametrize("values", [LONE, REPLICATED, POOL], ids=["lone", "replicated", "pool"])
def test_helm_and_the_strict_schemas_of_kubernetes_take_the_chart(values, tmp_path):
    linted = helm("lint", "--strict", values=values)
    assert linted.returncode == 0, linted.stdout
    (tmp_path / "all.yaml").write_text(render(values))
    for version in ["1.25", "1.37"]:
        command = [TOOLS / "bin/kubernetes-validate", "--strict", "-k", version, tmp_path / "all.yaml"]
        validated = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "passed for resource statefulset" in validated.stdout


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"image": "x"}, "set root to"),
        ({**LONE, "replicas": 3}, "replicas"),
        ({**LONE, "pool": {"name": "main"}}, "a pool needs replica.url"),
        ({**REPLICATED, "secret": ""}, "needs a secret"),
        ({**POOL, "pool": {"name": "main", "members": 3}}, "less than pool.validators"),
    ],
)
def test_wrong_values_are_refused_with_their_cause(values, cause):
    assert cause in helm("template", NAME, values=values).stderr


class Operator:
    """Has the root's key on a machine of their own."""

    def __init__(self, directory):
        self.directory = directory
        self.pods = []
        self.root = self.run("root", "key")["root_did"]
        self.run("db", "keygen", "--out", directory / "replica.key")

    def run(self, *arguments, data=None):
        command = [f"{os.environ['TENZRO_BIN']}/tenzro", "--json", "--data-dir", data or self.directory / "own"]
        finished = subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)
        assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout)

    def install(self, values, numbers):
        replica = {"url": (self.directory / "bucket").as_uri()}
        manifests = render({**values, "root": self.root, "replica": replica})
        secret = {"replica.key": (self.directory / "replica.key").read_bytes(), "replica.credentials": b""}
        pods = [Pod(self.directory, number, manifests, secret) for number in numbers]
        self.pods += pods
        return [pod.prepare() for pod in pods]

    def has_all_after_a_lost_volume(self, pod):
        agent = self.run("agent", "create", "a", "--allow", "*", "--rpc", pod.url)["agent_did"]
        self.run("agent", "stop", agent, "--rpc", pod.url)
        member = (pod.data / "member.json").read_text()
        pod.kill()
        shutil.rmtree(pod.root / "data")
        pod.prepare().serve().until_ready()
        assert (pod.data / "member.json").read_text() == member
        assert "stop" in json.dumps(self.run("agent", "audit", "log", agent, "--rpc", pod.url))


@pytest.fixture
def operator(tmp_path):
    operator = Operator(tmp_path)
    yield operator
    for pod in operator.pods:
        pod.kill()
        print(pod.name, pod.log()[-2000:])


def test_a_lone_pod_founds_its_chain_restarts_and_outlives_its_volume(operator):
    [pod] = operator.install(REPLICATED, [0])
    pod.serve().until_ready()
    shutil.copy(pod.data / "genesis.json", operator.directory / "own")
    assert not (pod.data / "keys/root.key").exists()
    pod.kill()
    subprocess.run(["chmod", "-R", "g+rw", pod.data], check=True)
    pod.prepare().serve().until_ready()
    operator.has_all_after_a_lost_volume(pod)


def test_four_pods_found_a_pool_which_takes_a_fifth_and_outlives_a_volume(operator):
    founders = operator.install(POOL, range(4))
    members = [pod.data / "member.json" for pod in founders]
    until("each has its keys", lambda: all(member.exists() for member in members))
    genesis = operator.directory / "own/genesis.json"
    operator.run("genesis", "build", *members, "--idle-block", "2s", "--out", genesis)
    for pod in founders:
        shutil.copy(genesis, pod.genesis)
        pod.serve()
    for pod in founders:
        pod.until_ready()

    [fifth] = operator.install(POOL, [4])
    shutil.copy(genesis, fifth.genesis)
    fifth.serve()
    until("the fifth serves", lambda: "Recording" in fifth.log())
    node = re.search(r"Node +(did:\S+)", fifth.log())[1]
    operator.run(
        "governance", "propose", "enrol", node, "--node-rpc", fifth.url, "--rpc", founders[0].url, data=founders[0].data
    )
    for pod in founders[1:3]:
        operator.run("governance", "vote", "0", "--rpc", founders[0].url, data=pod.data)
    fifth.until_ready()
    operator.has_all_after_a_lost_volume(founders[3])
