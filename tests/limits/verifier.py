"""`tenzro-verify` under a cap on memory and time."""

import subprocess
from dataclasses import dataclass

from capped import check_peak
from node import BINARIES
from sizes import MIB

CAP_BYTES = 1024 * MIB
PEAK_BYTES = 512 * MIB
DEADLINE_SECONDS = 300


@dataclass
class Outcome:
    code: int
    output: str

    @property
    def is_verified(self):
        return self.code == 0

    def refuses(self, words=""):
        """It fails or gives up, in a few lines."""
        return self.code in (1, 2) and words in self.output and 0 < len(self.output) < MIB


def verify(file, *options):
    peak = file.with_name("peak")
    caps = ["prlimit", f"--data={CAP_BYTES}", "--core=0", "timeout", "--signal=KILL", str(DEADLINE_SECONDS)]
    command = ["time", "--quiet", "--format=%M", f"--output={peak}", *caps, BINARIES / "tenzro-verify", file, *options]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    assert run.returncode in range(4), f"the verifier exits with {run.returncode}: {run.stdout[:300]}"
    check_peak("the verifier", int(peak.read_text()) << 10, PEAK_BYTES)
    return Outcome(run.returncode, run.stdout)
