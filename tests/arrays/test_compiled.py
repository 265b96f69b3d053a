import os
import subprocess
import sys

import numpy as np
import pytest

from rulestream.arrays.compiled import inline, tight

HELPER = """
from rulestream.arrays.compiled import inline
STEP = {step}
@inline
def more(number):
    return number + STEP
"""
KERNEL = """
from rulestream.arrays.compiled import tight
{imports}
@tight
def run(number):
    return {call}
"""
RUN = "from shop.kernel import run; print(run(10), sum(run.stats.cache_hits.values()))"


@pytest.mark.parametrize(
    ("imports", "call"),
    [("from shop import helper", "helper.more(number)"), ("from shop.helper import STEP", "number + STEP")],
)
def test_an_edit_to_another_module_is_seen_by_a_cached_kernel(tmp_path, monkeypatch, imports, call):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/kernel.py").write_text(KERNEL.format(imports=imports, call=call))

    def result_and_cache_hits(step):
        (tmp_path / "shop/helper.py").write_text(HELPER.format(step=step))
        return subprocess.check_output([sys.executable, "-Bc", RUN], cwd=tmp_path, text=True).split()

    assert result_and_cache_hits(1) == ["11", "0"]
    assert result_and_cache_hits(1) == ["11", "1"]
    assert result_and_cache_hits(2) == ["12", "0"]


def test_a_cache_that_names_a_renamed_type_is_compiled_afresh(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("Old", "New"):
        imports = f"from collections import namedtuple\nGiven = {name} = namedtuple('{name}', 'a b')"
        (tmp_path / "kernel.py").write_text(KERNEL.format(imports=imports, call="number.a + number.b"))
        program = "from kernel import *; print(run(Given(1, 2)))"
        assert subprocess.check_output([sys.executable, "-Bc", program], cwd=tmp_path, text=True) == "3\n"


@inline
def element(array, index):
    return array[index]


@tight
def read(array, index):
    return element(array, index)


@pytest.mark.skipif(not os.environ.get("NUMBA_BOUNDSCHECK"), reason="`make bounds` runs this")
def test_the_bounds_job_catches_a_read_past_an_arrays_end():
    with pytest.raises(IndexError):
        read(np.zeros(8)[:3], 3)
