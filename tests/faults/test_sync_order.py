"""Nothing leaves the node before the sync that it rests on has returned."""

from calls import Load
from disk import DATA_BYTES
from strace import SYNCS, WRITES, Strace, listed

SENDS = WRITES | {"sendto", "sendmsg"}


def trace_calls(node, caller, count, inject):
    node.start()
    with Strace(node.process, SENDS | SYNCS, inject, data_bytes=DATA_BYTES) as trace, Load(caller) as load:
        load.until_answered(count)
    assert all(call.has_succeeded for call in caller.calls)
    return trace.syscalls


def too_early(node, calls, syscalls):
    """Each message that began to leave before what it rests on was written, and then synced."""

    def on(kinds, place):
        return [call for call in syscalls if call.name in kinds and call.paths[0].startswith(place)]

    database = f"{node.data}/db/"
    writes, syncs = on(WRITES, database), [sync for sync in on(SYNCS, database) if sync.result == 0]
    to_tool, to_caller = on(SENDS, "pipe:"), on(SENDS, "socket:")

    def is_durable(stored, before):
        # The database's log has a header every 32 KiB, which can split one half but not both.
        stored = bytes.fromhex(stored)
        write = next(write for write in writes if stored[:16] in write.data or stored[-16:] in write.data)
        return any(
            write.ended < sync.began and sync.ended < before.began and sync.paths == write.paths for sync in syncs
        )

    for call in calls:
        request, reply = (
            next(send for send in sends if call.id.encode() in send.data) for sends in [to_tool, to_caller]
        )
        if not is_durable(call.digest, before=request):
            yield "request", call.id
        if not is_durable(call.receipt["signature"]["ed25519"], before=reply):
            yield "reply", call.id


def test_a_call_waits_for_the_sync_of_its_intent_and_a_reply_for_that_of_its_entry(node, judge, share, counts):
    # On a slow disk, a message that did not wait would overtake its sync.
    syscalls = trace_calls(node, judge.caller, share(60, 1000), f"{listed(SYNCS)}:delay_enter=5ms")
    assert list(too_early(node, judge.caller.calls, syscalls)) == []
    counts["calls traced"] = len(judge.caller.calls)
    judge.rule()


def test_the_check_of_the_order_notices_syncs_that_were_skipped(node, judge):
    syscalls = trace_calls(node, judge.caller, 1, f"{listed(SYNCS)}:retval=0")
    assert len(list(too_early(node, judge.caller.calls, syscalls))) == 2 * len(judge.caller.calls)
