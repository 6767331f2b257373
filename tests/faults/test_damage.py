"""Each file of a data directory is flipped, cut, emptied and deleted in turn.

Each time either nothing is lost, or the node refuses and names the file and the way back.
"""

import copy
import shutil

import pytest

from judge import Judge
from node import Node
from waiting import until

WAYS_BACK = ["from a backup", "db restore"]


def flip(path, chance):
    content = bytearray(path.read_bytes())
    if content:
        content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
    path.write_bytes(content)


def cut(path, chance):
    content = path.read_bytes()
    path.write_bytes(content[: chance.randrange(len(content) or 1)])


def empty(path, _):
    path.write_bytes(b"")


def delete(path, _):
    path.unlink()


@pytest.fixture(scope="module")
def original(tmp_path_factory, busy_template):
    """A killed node with calls in its tables and in its write-ahead log, a package, and what its callers know."""
    with Node(tmp_path_factory.mktemp("original")).copy(busy_template) as node:
        judge = Judge(node)
        for start in [node.start, node.restart]:
            start()
            for _ in range(10):
                judge.caller.succeed()
            judge.rule()
        package_id = node.forensics("forensics/export", {"purpose": "a sweep"})[1]["package_id"]
        download = f"forensics/packages/{package_id}/download"
        kept = {"judge": judge, "download": download, "package": node.forensics(download), "identity": identity(node)}
        node.kill()
    return node, kept


def identity(node):
    return node.banner()["node"], node.banner()["validator"], node.request("/pubkeys")[1]


def names_of(path):
    """RocksDB names neither a deleted write-ahead log nor a table with a damaged index."""
    return [path.name, *{".log": [".log file is missing"], ".sst": ["db is damaged"]}.get(path.suffix, [])]


def assert_nothing_is_lost(node, kept, damaged):
    if damaged.name == "token.key":
        # Deleting it is the way to end every token.
        token = node.json("agent", "token", node.agent.did)["access_token"]
        node.agent = type(node.agent)(node.agent.did, token, node.agent.root_api_key)
    judge = copy.copy(kept["judge"])
    judge.node, judge.caller = node, judge.caller.continued_on(node)
    judge.rule()
    assert node.forensics(kept["download"]) == kept["package"]
    assert identity(node) == kept["identity"]


def test_no_damaged_file_passes_in_silence(original, tmp_path, chance, share, counts):
    source, kept = original
    files = sorted(path for path in source.data.rglob("*") if path.is_file() and not path.is_symlink())
    faults = [(path.relative_to(source.data), fault) for path in files for fault in [flip, cut, empty, delete]]
    tables = [fault for fault in faults if fault[0].suffix == ".sst"]
    others = [fault for fault in faults if fault not in tables]
    for name, fault in share(chance.sample(tables, 4) + chance.sample(others, 20), faults):
        with Node(tmp_path / "node").copy(source) as node:
            shutil.copy(source.directory / "seen", node.directory)
            fault(node.data / name, chance)
            node.launch()
            until("the node serves or ends", lambda node=node: node.has_ended() or node.health() == 200)
            if node.has_ended():
                refusal = f"{fault.__name__} {name}: {node.log_tail()}"
                assert node.process.returncode == 2, refusal
                assert any(known in node.log() for known in names_of(name)), refusal
                assert any(way in node.log() for way in WAYS_BACK), refusal
                counts["refused"] += 1
            else:
                print(f"the node goes on after {fault.__name__} {name}")
                # A root's key need not be on its node, and the judge signs with it.
                if name.name == "root.key" and fault is delete:
                    shutil.copy(source.data / name, node.data / name)
                assert_nothing_is_lost(node, kept, node.data / name)
                counts["without loss"] += 1
        shutil.rmtree(node.directory)
