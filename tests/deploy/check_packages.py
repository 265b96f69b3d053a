"""That the package index has what each documented way of installing needs, with no C compiler."""

import os
import re
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from tests.deploy.files import ROOT, instructions
from tests.deploy.tools import run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
ADMITTED = list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{minor}" for minor in range(11, 17)))


def resolve_to_wheels(python, machine, *options):
    command = [Path(sys.executable).with_name("uv"), "pip", "compile", "--quiet", ROOT / "pyproject.toml"]
    target = [f"--python-version={python}", f"--python-platform={machine}-manylinux_2_36"]
    return run(*command, *target, "--only-binary=:all:", *options)


@pytest.mark.parametrize("python", ADMITTED)
def test_every_python_that_we_admit_has_wheels(python):
    assert "rocksdict" in resolve_to_wheels(python, "x86_64")


def test_make_kafka_installs_only_wheels():
    (extras,) = re.findall(r"'\.\[(\S+)\]'", run("make", "--dry-run", "--always-make", "kafka", cwd=ROOT))
    assert "testcontainers" in resolve_to_wheels(ADMITTED[0], "x86_64", f"--extra={extras}")


def test_on_arm_the_image_builds_only_faust_and_needs_no_compiler_for_it(tmp_path):
    assert not any("--only-binary" in rest for _, rest in instructions())
    resolved = resolve_to_wheels("3.11", "aarch64", "--no-binary=faust-streaming")
    (faust,) = re.findall(r"faust-streaming==\S+", resolved)
    build = ["wheel", "--no-deps", "--no-cache-dir", "--no-binary=faust-streaming", f"--wheel-dir={tmp_path}"]
    run(sys.executable, "-m", "venv", tmp_path / "venv")  # our own environment may have no pip
    run(tmp_path / "venv/bin/pip", *build, faust, env=os.environ | {"CC": str(tmp_path / "no-compiler")})
    assert list(tmp_path.glob("faust_streaming-*-none-any.whl"))
