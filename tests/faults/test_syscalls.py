"""An error and a kill at each syscall that touches the data directory or an export."""

import shutil

import pytest

from injection import ERROR, KILL, inject, survey
from node import Node
from scenes import Commit, FirstStart, Init, Package, PackInCommand, PackInNode, ToolCall
from strace import RENAMES, SYNCS, WRITES, Strace, listed
from waiting import until

# Threads race, so a run may pass a point by.
ATTEMPTS = 4
KINDS = [FirstStart, ToolCall, Commit, PackInCommand, Package]
KINDS += [pytest.param(kind, marks=pytest.mark.soak) for kind in [Init, PackInNode]]


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def points(kind, tmp_path_factory, quiet_template):
    with Node(tmp_path_factory.mktemp("survey")) as node:
        scene = kind(node, quiet_template)
        points = survey(scene.begin(), node.directory, scene.work.done)
        assert scene.work.result(), f"the work fails with no fault:\n{node.log_tail()}"
    shutil.rmtree(node.directory)
    assert any(point.syscall in SYNCS for point in points)
    return [point for point in points if scene.covers(point)]


def strike(scene, point, fault):
    """False if the fault did not strike there."""
    process = scene.begin()
    if not inject(process, scene.node.directory, point, fault, scene.work.done):
        return False
    until("the work ends, or the node says that it cannot", scene.has_settled)
    scene.recover()
    if point.syscall in SYNCS | WRITES | RENAMES and scene.relies_on(point):
        assert not scene.work.result(), "it claimed success"
    assert "panicked at" not in scene.node.log(), "the node panicked"
    return True


def try_point(kind, template, directory, point, fault):
    for _ in range(ATTEMPTS):
        with Node(directory) as node:
            try:
                has_struck = strike(kind(node, template), point, fault)
            except AssertionError as error:
                raise AssertionError(f"{point}, in {directory}: {error}\n{node.log_tail()}") from error
        shutil.rmtree(directory)
        if has_struck:
            return True
    return False


@pytest.mark.parametrize("fault", [ERROR, KILL], ids=["error", "kill"])
def test_a_fault_at_a_file_syscall_loses_nothing_and_needs_no_repair(
    kind, points, fault, quiet_template, tmp_path, share, chance, counts
):
    failures = []
    points = [point for point in points if fault == ERROR or not point.changes_nothing]
    counts["points"] = len(points)
    for number, point in enumerate(share(chance.sample(points, 1), points)):
        try:
            if try_point(kind, quiet_template, tmp_path / str(number), point, fault):
                counts["struck and held"] += 1
            else:
                failures.append(f"{point} was never reached")
                counts["MISSED"] += 1
        except AssertionError as error:
            failures.append(str(error))
            counts["FAILED"] += 1
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


def test_after_a_failed_vote_write_the_node_takes_no_more_calls(node, judge):
    node.start()
    with Strace(node.process, WRITES, f"{listed(WRITES)}:{ERROR}:when=2+", [node.data / "consensus.wal"]) as trace:
        judge.caller.call()
        until("the node says that it is ill", lambda: node.health() != 200)
    assert any(call.is_injected for call in trace.syscalls)
    assert not judge.caller.call().has_succeeded
    node.restart()
    judge.rule()
