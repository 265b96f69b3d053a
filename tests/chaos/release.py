"""The last release, taken from git history, to upgrade from."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.broker import CACHE

COMMIT = "21b1d7c"  # 0.1.0


def release_program():
    """Return the command that runs it on this environment's packages. The first call compiles its kernels."""
    folder = CACHE / f"release-{COMMIT}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        archive = ["git", "-C", Path(__file__).parents[2], "archive", COMMIT, "streams", "service"]
        unpacked = Path(tempfile.mkdtemp(dir=CACHE))
        subprocess.run(["tar", "-xC", unpacked], input=subprocess.check_output(archive), check=True)
        unpacked.rename(folder)
    python = ["env", f"PYTHONPATH={folder / 'streams'}:{folder / 'service'}", sys.executable]
    subprocess.run([*python, "-c", "from rulestream.runtime.local import warm_up; warm_up()"], check=True)
    return [*python, "-m", "rulestream_service"]
