"""The pieces of work that faults are injected into.

`begin` returns the process to fail, held still, with the work under way in `work`, whose result says whether it claimed
success. `recover` asserts what must hold once the fault has struck.
"""

from judge import Judge
from node import LISTEN, QUIET_EPOCH
from processes import hold
from waiting import in_background, until


class Scene:
    def __init__(self, node, template):
        self.node, self.template, self.judge = node, template, Judge(node)

    def covers(self, point):
        return point.file not in ["log", "banner", "mcp.json"]

    def relies_on(self, point):
        """Whether a success would be a false one if a write, sync or rename of this file failed."""
        return point.file not in ["data/consensus.wal", "data/db/LOG"]

    def has_settled(self):
        return self.work.done()

    def _run(self, process):
        self.work = in_background(lambda: process.wait() == 0)
        return process


class Init(Scene):
    ARGUMENTS = ("init", *LISTEN, "--epoch", "100ms")

    def begin(self):
        return self._run(self.node.command(*self.ARGUMENTS, held=True))

    def recover(self):
        settings = self.node.data / "node.toml"
        if not self.work.result() and not settings.exists():
            self.node.json(*self.ARGUMENTS)
        self.node.arguments = ["--config", str(settings)]
        self.node.start().enrol_agent()
        self.judge.rule()


class FirstStart(Scene):
    def begin(self):
        # The upstream's own syscalls would be counted with the node's.
        self.node.serve(None)
        self.node.arguments = ["--dev", *LISTEN, "--epoch", QUIET_EPOCH]
        process = self.node.launch(held=True)
        self.work = in_background(self._start)
        return process

    def _start(self):
        until("the node records or ends", lambda: self.node.has_ended() or self.node.health() == 200)
        self.banner = self.node.banner()
        return not self.node.has_ended()

    def has_settled(self):
        return self.work.done() or " ERROR " in self.node.log() or self.node.health() == 503

    def relies_on(self, point):
        return super().relies_on(point) and "OPTIONS" not in point.file

    def recover(self):
        self.node.kill()
        self.work.result()
        self.node.serve()
        self.node.start().enrol_agent()
        if self.banner:
            for name in ["anchor", "node", "validator"]:
                assert self.node.banner()[name] == self.banner[name], f"the {name} that was announced has changed"
        self.judge.rule()


class OnRunningNode(Scene):
    """The node is the process that fails."""

    def begin(self):
        self.node.copy(self.template).start()
        self.prepare()
        process = hold(self.node.process)
        self.work = in_background(self.act)
        return process

    def prepare(self):
        self.judge.caller.succeed()

    def has_settled(self):
        return self.work.done() or " ERROR " in self.node.log() or self.node.health() != 200

    def recover(self):
        # Whatever a node answers after an error has to hold as well.
        self.judge.caller.call()
        self.node.kill()
        self.work.result()
        self.node.start()
        self.check()
        self.judge.rule()

    def check(self):
        pass


class ToolCall(OnRunningNode):
    def prepare(self):
        assert self.node.rpc("tools/list", {}, "/mcp")["result"]["tools"]

    def act(self):
        return self.judge.caller.call().has_succeeded


class Commit(OnRunningNode):
    def act(self):
        self.height = (self.node.rpc("tenzro_prepareExport", {"subject": self.node.agent.did}) or {}).get("result")
        return self.height is not None

    def check(self):
        assert self.node.request("/health")[1]["height"] >= (self.height or 0), "a block that was reported is gone"


class Package(OnRunningNode):
    def act(self):
        status, self.answer = self.node.forensics("forensics/export", {"purpose": "a test"})
        return status == 201

    def check(self):
        listed = {
            package["package_id"]: package for package in self.node.forensics("forensics/packages")[1]["packages"]
        }
        files = {file.stem: file for file in self.node.data.glob("packages/*/*.json")}
        assert listed.keys() <= files.keys(), "a package is listed, and has no file"
        if self.work.result():
            assert listed[self.answer["package_id"]]["package_hash"] == self.answer["package_hash"]
        status, later = self.node.forensics("forensics/export", {"purpose": "a test"})
        assert status == 201, later
        for id, file in files.items():
            expected = ["--expect-hash", listed[id]["package_hash"]] if id in listed else []
            report = self.node.verify(file, "--fingerprint", later["public_key_fingerprint"], *expected)
            assert report["verdict"].lower() == "verified", report


class PackInNode(OnRunningNode):
    def covers(self, point):
        # The votes are those of any commit.
        return point.file.startswith("data/db")

    def relies_on(self, point):
        # A node that cannot record still exports what the chain has fixed.
        return False

    def act(self):
        return self.node.command(*self.node.export_arguments(self.node.directory / "out.json")).wait() == 0

    def check(self):
        assert_whole_or_absent(self.node, self.node.directory / "out.json", self.work.result())


class PackInCommand(Scene):
    def begin(self):
        self.node.copy(self.template).start()
        self.judge.caller.succeed()
        self.pack = self.node.directory / "out.json"
        return self._run(self.node.command(*self.node.export_arguments(self.pack), held=True))

    def recover(self):
        assert_whole_or_absent(self.node, self.pack, self.work.result())
        self.judge.rule()


def assert_whole_or_absent(node, pack, was_claimed):
    assert pack.exists() or not was_claimed, "the export succeeded, and there is no pack"
    if pack.exists():
        report = node.verify(pack)
        assert report["verdict"] == "verified", f"the pack that was left is {report['verdict']}: {report['summary']}"
