"""Builds and runs the Dockerfile with no container engine: in bubblewrap, on this system as its base."""

import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import msgspec

from tests.broker import free_port
from tests.deploy.files import ROOT, instructions
from tests.deploy.tools import run, tool
from tests.workers import Worker

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/sys", sys.base_prefix]
OWN = ("python", "opt", "src", "data", "tmp")  # the folders in which a stage differs from this system
NETWORK = ("PIP_", "SSL_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")  # what pip needs to reach its index


class Stage:
    """Each instruction is a method. One that is missing here fails the build."""

    def __init__(self, root, context, earlier):
        self.root, self._context, self._earlier = root, context, earlier
        self.env, self.workdir, self.user = {"PATH": "/python:/usr/bin:/bin"}, "/", "0:0"
        for name in OWN:
            (root / name).mkdir(parents=True)
        (root / "python/python").symlink_to(Path(sys.executable).resolve())

    def sandbox(self, writable, env):
        """The command that enters the stage. `writable` maps its only writable paths to our folders."""
        uid, gid = self.user.split(":")
        command = [tool("bwrap"), "--unshare-user", "--uid", uid, "--gid", gid, "--cap-drop", "ALL"]
        command += ["--unshare-pid", "--as-pid-1", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
        for path in SYSTEM:
            command += ["--ro-bind-try", path, path]
        for name in OWN:
            command += ["--ro-bind", self.root / name, f"/{name}"]
        for path, folder in writable.items():
            command += ["--bind", folder, path]
        command += ["--remount-ro", "/", "--remount-ro", "/dev", "--chdir", self.workdir, "--clearenv"]
        return command + [word for pair in (self.env | env).items() for word in ("--setenv", *pair)]

    def do_env(self, rest):
        self.env |= dict(pair.replace("$PATH", self.env["PATH"]).split("=") for pair in shlex.split(rest))

    def do_workdir(self, rest):
        self.workdir = rest

    def do_user(self, rest):
        self.user = rest

    def do_expose(self, rest):
        self.ports = rest.split()

    def do_entrypoint(self, rest):
        self.entrypoint = msgspec.json.decode(rest)

    def do_cmd(self, rest):
        self.cmd = msgspec.json.decode(rest)

    def do_copy(self, rest):
        *sources, target = rest.split()
        origin = self._earlier[sources.pop(0)[7:]].root if rest.startswith("--from=") else self._context
        target = self.root / Path(self.workdir, target).relative_to("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        run("cp", "-a", *(origin / source.lstrip("/") for source in sources), target)

    def do_run(self, rest):
        if not rest.startswith("chown "):  # the sandbox has only one user
            network = {name: value for name, value in os.environ.items() if name.upper().startswith(NETWORK)}
            run(*self.sandbox({f"/{name}": self.root / name for name in OWN}, network), "sh", "-c", rest)


def build(folder):
    """Follow the Dockerfile, from only the files that .dockerignore lets in, and return its last stage."""
    allowed = [line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")]
    (context := folder / "context").mkdir()
    run("cp", "-a", "--parents", *allowed, context, cwd=ROOT)
    for cache in list(context.rglob("__pycache__")):
        shutil.rmtree(cache)
    stages = {}
    for name, rest in instructions():
        if name == "FROM":
            stages[rest.split()[-1]] = stage = Stage(folder / f"stage-{len(stages)}", context, stages)
        else:
            getattr(stage, f"do_{name.lower()}")(rest)
    return stage


class Container(Worker):
    """The image's entry point as process 1. Only its addresses and topic prefix are the test's own."""

    def __init__(self, image, kafka, folder, arguments, env, writable):
        self.port, self.metrics_port, self.log = free_port(), free_port(), folder.with_suffix(".log")
        self.folders = {path: folder / path.lstrip("/") for path in writable}
        for one in self.folders.values():
            one.mkdir(parents=True)
        env = {name: value.replace(":8080", f":{self.port}") for name, value in env.items()} | {
            "RULESTREAM_HOST": "127.0.0.1",
            "RULESTREAM_PORT": str(self.port),
            "RULESTREAM_METRICS_PORT": str(self.metrics_port),
            "RULESTREAM_BROKER": kafka.broker,
            "RULESTREAM_TOPIC_PREFIX": kafka.topic_prefix,
            "NUMBA_DEBUG_CACHE": "1",  # it logs each kernel that is loaded or compiled
            "PYTHONUNBUFFERED": "1",
        }
        self.enter = image.sandbox(self.folders, env)
        self._command = [*self.enter, *image.entrypoint, *arguments]

    def stop(self):
        """bubblewrap passes on no signals, so its child gets this one."""
        os.kill(int(run("pgrep", "-P", str(self.process.pid))), signal.SIGTERM)
        return self.process.wait(60)
