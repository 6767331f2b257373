"""The judge can fail."""

import shutil

import pytest

from calls import Call
from judge import breaches


def entry_of(call, seq, hash):
    return {"session": "s", "seq": seq, "hash": hash, "arguments_digest": call.digest, "completion": "ok"}


def answered(id, seq):
    call = Call({"id": id})
    call.reply = {"result": {"_meta": {"tenzro/receipt": entry_of(call, seq, f"hash of {id}")}}}
    return call


FIRST, SECOND, CUT_OFF = answered("first", 1), answered("second", 2), Call({"id": "cut off"})


def charges(calls, seen, log, earlier=()):
    return {breach.partition(":")[0] for breach in breaches(calls, seen, log, earlier)}


def test_a_whole_log_passes():
    interrupted = entry_of(CUT_OFF, 2, "another") | {"completion": "interrupted"}
    assert charges([FIRST, CUT_OFF], ["first", "cut off"], [FIRST.receipt, interrupted], [FIRST.receipt]) == set()


def test_a_lost_call_is_caught():
    assert charges([FIRST, SECOND], ["first", "second"], [FIRST.receipt]) == {"lost", "untraced"}


def test_a_doubled_call_is_caught():
    assert charges([FIRST], ["first"], [FIRST.receipt, entry_of(FIRST, 2, "another")]) == {"doubled"}


def test_a_re_signed_call_is_caught():
    assert charges([FIRST], ["first"], [entry_of(FIRST, 1, "another")]) == {"lost", "re-signed"}


def test_an_unanswered_call_that_left_no_trace_is_caught():
    assert charges([CUT_OFF], ["cut off"], []) == {"untraced"}


def test_a_call_that_ran_twice_or_never_is_caught():
    assert charges([FIRST], ["first", "first"], [FIRST.receipt]) == {"repeated"}
    assert charges([FIRST], [], [FIRST.receipt]) == {"invented"}


def test_a_success_without_a_receipt_is_caught():
    assert charges([Call({"id": "first"}, {"result": {}})], ["first"], [FIRST.receipt]) == {"unreceipted"}


def test_an_entry_that_only_an_earlier_pack_has_is_caught():
    assert charges([], [], [], [FIRST.receipt]) == {"lost"}


def test_a_real_node_that_forgets_a_call_is_caught(node, judge, busy_template):
    node.start()
    judge.caller.succeed()
    node.kill()
    shutil.rmtree(node.data)
    node.copy(busy_template).start()
    with pytest.raises(AssertionError, match=r"(?s)untraced: .*lost: .*re-signed: "):
        judge.rule()
