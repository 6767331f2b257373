"""By default a quick share of the faults, which the seed chooses. `--soak` runs them all."""

import random
import shutil
from collections import Counter, defaultdict

import pytest

from judge import Judge
from node import BUSY_EPOCH, QUIET_EPOCH, Node

COUNTS = defaultdict(Counter)


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="run every fault, not a share of them")
    parser.addoption("--seed", type=int, default=1, help="chooses the share, and the random moments")


def pytest_configure(config):
    config.addinivalue_line("markers", "soak: runs only with --soak")


def pytest_collection_modifyitems(config, items):
    if not config.option.soak:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("soak")])
        items[:] = [item for item in items if not item.get_closest_marker("soak")]


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section(f"counts, with seed {config.option.seed}")
    for test, counts in COUNTS.items():
        terminalreporter.line(f"{test}\n    " + ", ".join(f"{count:d} {what}" for what, count in counts.items()))


@pytest.fixture
def counts(request):
    return COUNTS[request.node.name]


@pytest.fixture
def share(request):
    return lambda quick, soak: soak if request.config.option.soak else quick


@pytest.fixture
def chance(request):
    return random.Random(f"{request.config.option.seed} {request.node.name}")


def _template(factory, epoch):
    with Node(factory.mktemp("template"), epoch) as node:
        node.start().enrol_agent()
        assert node.terminate() == 0
        # The second start moves the database's log into tables, which spares every copy that work.
        assert node.start().terminate() == 0
    yield node
    shutil.rmtree(node.directory)


@pytest.fixture(scope="session")
def busy_template(tmp_path_factory):
    yield from _template(tmp_path_factory, BUSY_EPOCH)


@pytest.fixture(scope="session")
def quiet_template(tmp_path_factory):
    yield from _template(tmp_path_factory, QUIET_EPOCH)


@pytest.fixture
def node(tmp_path, busy_template):
    """Has an agent, commits ten times a second, and is not started yet."""
    with Node(tmp_path).copy(busy_template) as node:
        yield node
        print(node.log_tail())


@pytest.fixture
def judge(node):
    return Judge(node)
