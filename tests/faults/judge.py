"""What has to hold after any fault and a restart."""

import json
from collections import Counter, defaultdict

from calls import Caller


def breaches(calls, seen, log, earlier=()):
    """What is wrong with the log, given what callers were told, the ids that the tool saw, and earlier packs."""
    entries_of, times_seen = defaultdict(list), Counter(seen)
    for entry in log:
        entries_of[entry.get("arguments_digest")].append(entry)
    for call in calls:
        yield from _breaches_of(call, times_seen.pop(call.id, 0), entries_of[call.digest])
    for id in times_seen:
        yield f"invented: the tool saw {id}, which nobody called"

    hashes = defaultdict(set)
    for entry in [*log, *earlier, *filter(None, (call.receipt for call in calls))]:
        hashes[entry["session"], entry["seq"]].add(entry["hash"])
    for (_, seq), signed in hashes.items():
        if len(signed) > 1:
            yield f"re-signed: seq {seq} has the hashes {sorted(signed)}"
    kept = {entry["hash"] for entry in log}
    for entry in earlier:
        if entry["hash"] not in kept:
            yield f"lost: seq {entry['seq']} was in an earlier pack"


def _breaches_of(call, times_seen, entries):
    if len(entries) > 1:
        yield f"doubled: {call.id} has {len(entries)} entries"
    if times_seen > 1:
        yield f"repeated: the tool saw {call.id} {times_seen} times"
    if times_seen and not entries:
        yield f"untraced: the tool saw {call.id}, which has no entry"
    if call.receipt and call.receipt not in entries:
        yield f"lost: {call.id} was answered as seq {call.receipt['seq']}"
    if call.has_succeeded and (call.receipt or {}).get("completion") != "ok":
        yield f"unreceipted: {call.id} succeeded, and no receipt says so"
    if not times_seen and any(entry["completion"] == "ok" for entry in entries):
        yield f"invented: {call.id} is ok in the log, and the tool never saw it"


class Judge:
    """Every call to the node has to go through its `caller`."""

    def __init__(self, node):
        self.node, self.caller, self.log = node, Caller(node), []

    def rule(self):
        """Asserts all of it on a running node with no call in flight, which must still take calls."""
        node, pack = self.node, self.node.directory / "pack.json"
        self.caller.succeed()
        node.json(*node.export_arguments(pack))
        report = node.verify(pack)
        assert report["verdict"] == "verified", f"the pack is {report['verdict']}: {report['summary']}"
        earlier, self.log = self.log, entries_in(pack)
        assert len(self.log) == report["entries"]
        found = list(breaches(self.caller.calls, node.seen(), self.log, earlier))
        assert not found, f"{len(found)} breaches:\n" + "\n".join(found[:20])
        for route in ["forensics/verify", "audit/verify"]:
            status, check = node.forensics(route)
            assert status == 200 and check["chain_intact"] is True, f"{route}: {status} {check}"

    def counts(self):
        return {
            "calls answered": sum(call.has_succeeded for call in self.caller.calls),
            "calls interrupted": sum(entry.get("completion") == "interrupted" for entry in self.log),
        }


def entries_in(pack):
    """A pack has one record a line."""
    with open(pack) as lines:
        return [json.loads(line.rstrip(",\n"))["entry"] for line in lines if line.startswith('{"entry"')]
