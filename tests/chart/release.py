"""Renders the chart with Helm, and runs its pods' own commands as processes.

This stands in for a kubelet. Volumes become directories, and each pod gets a loopback address of its own.
"""

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import yaml
from waiting import until

CHART = Path(__file__).parents[2] / "deploy/chart"
TOOLS = Path(sys.prefix)
NAME = "evidence"


def helm(*arguments, values):
    command = [TOOLS / "helm", *arguments, CHART, "--namespace", "agents", "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=False)


def render(values):
    rendered = helm("template", NAME, values=values)
    assert rendered.returncode == 0, rendered.stderr
    return rendered.stdout


def address(number):
    return f"127.77.0.{int(number) + 1}"


class Pod:
    def __init__(self, directory, number, manifests, secret):
        self.name = f"{NAME}-{number}"
        self.address = address(number)
        self.url = f"http://{self.address}:8545"
        self.root = directory / self.name
        self.data = self.root / "data/node"
        self.genesis = self.root / "etc/tenzro-genesis/genesis.json"
        self.process = None
        kinds = {manifest["kind"]: manifest for manifest in yaml.safe_load_all(manifests)}
        self.spec = kinds["StatefulSet"]["spec"]["template"]["spec"]
        self.files = {"settings": kinds["ConfigMap"]["data"], "secret": secret}

    def prepare(self):
        return self._start(self.spec["initContainers"][0])

    def serve(self):
        assert self.process.wait(60) == 0, self.log()
        return self._start(self.spec["containers"][0])

    def until_ready(self):
        path = self.spec["containers"][0]["readinessProbe"]["httpGet"]["path"]

        def is_ready():
            assert self.process.poll() is None, self.log()
            try:
                return urllib.request.urlopen(self.url + path).status == 200
            except OSError:
                return False

        until(f"{self.name} is ready", is_ready)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return (self.root / "log").read_text()

    def _start(self, container):
        for mount in container["volumeMounts"]:
            self._mount(self.root / mount["mountPath"][1:], self.files.get(mount["name"], {}))
        variables = {one["name"]: self._here(one.get("value", self.name)) for one in container["env"]}
        environment = {"PATH": f"{os.environ['TENZRO_BIN']}:{os.environ['PATH']}", **variables}
        with (self.root / "log").open("a") as log:
            command = [self._here(word) for word in container["command"]]
            self.process = subprocess.Popen(command, env=environment, cwd=self.root, stdout=log, stderr=log)
        return self

    def _mount(self, directory, files):
        directory.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (directory / name).write_bytes(content if isinstance(content, bytes) else self._here(content).encode())
            (directory / name).chmod(0o640)

    def _here(self, text):
        text = re.sub(r"(?<![\w}])/(data/|etc/tenzro|run/tenzro)", rf"{self.root}/\1", text)
        text = re.sub(rf"{NAME}-(\d+)\.{NAME}-members\.agents\.svc", lambda host: address(host[1]), text)
        return text.replace("0.0.0.0", self.address).replace("$(POD_NAME)", self.name)
