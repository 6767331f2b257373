"""Each module has one node. After each test it must be alive, within its memory, and record the modest agent's call."""

import itertools
import resource
import shutil
from contextlib import ExitStack

import pytest

from capped import NODE_PEAK_BYTES, PEAKS, CappedNode, check_peak
from judge import Judge
from sizes import MIB
from wire import Client


def pytest_configure():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Not in a fixture, so that it runs while the test's connections still stand, and fails the test itself."""
    yield
    node = item.funcargs["node"]
    assert not node.has_ended(), f"the node exits with {node.process.returncode}:\n{node.log_tail()}"
    item.funcargs["judge"].caller.succeed()
    check_peak(f"the node in {item.path.name}", node.peak_bytes(), NODE_PEAK_BYTES)


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("peak memory")
    for what, peak in PEAKS.items():
        terminalreporter.line(f"{what}: {peak // MIB} MiB")


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    with CappedNode(tmp_path_factory.mktemp("template"), "1s") as node:
        assert node.start().enrol_agents().terminate() == 0
    yield node
    shutil.rmtree(node.directory)


@pytest.fixture(scope="module")
def node_options():
    return []


@pytest.fixture(scope="module")
def node(tmp_path_factory, template, node_options):
    with CappedNode(tmp_path_factory.mktemp("node")).copy(template) as node:
        node.arguments = [*node.arguments, *node_options]
        yield node.start()
    shutil.rmtree(node.directory)


@pytest.fixture(scope="module")
def judge(node):
    return Judge(node)


@pytest.fixture(autouse=True)
def _fresh_start(node, judge):
    """A test that ends the node, or bloats it, fails alone."""
    if node.is_bloated():
        node.restart()
    node.forget_hanging_calls()


@pytest.fixture
def restarted(node):
    """For a test that counts places, so that nothing of an earlier one holds any."""
    node.restart()


@pytest.fixture(scope="session")
def addresses():
    return (f"127.0.{number // 250}.{number % 250 + 2}" for number in itertools.count())


@pytest.fixture
def new_stranger(node, addresses):
    """Makes clients without credentials, each at an address that nobody has used."""
    with ExitStack() as clients:
        yield lambda: clients.enter_context(Client(node, next(addresses)))


@pytest.fixture
def stranger(new_stranger):
    return new_stranger()


@pytest.fixture
def greedy(node):
    """It has the modest agent's address, as behind a proxy. So have the next two."""
    with Client(node, bearer=node.greedy.token) as client:
        yield client


@pytest.fixture
def accomplice(node):
    with Client(node, bearer=node.accomplice.token) as client:
        yield client


@pytest.fixture
def tenant(node):
    with Client(node, bearer=node.agent.root_api_key) as client:
        yield client


@pytest.fixture
def assert_intact(node, judge):
    def check():
        judge.rule()
        pack = node.directory / "greedy.json"
        node.json("agent", "audit", "evidence", "export", "--agent", node.greedy.did, "--out", str(pack))
        assert node.verify(pack)["verdict"] == "verified"

    return check
