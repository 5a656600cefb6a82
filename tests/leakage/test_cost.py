"""Slow audits are announced before they start."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from templateleak_core import load
from templateleak_core._runtime.compiled import COMPILING
from templateleak_core.leakage.auditor import Auditor, high_cost
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.registry import SIGNALS


def test_a_costly_setting_comes_with_a_cheaper_one(graded, monkeypatch):
    auditor, coarse = Auditor(load(graded)), Settings(Grouping(bins=4), 0.8)
    assert high_cost(auditor, coarse) is None
    slow = replace(
        SIGNALS["layout"], estimate_seconds=lambda _, grouping, floor: 600 * (grouping.bins == 4)
    )
    monkeypatch.setitem(SIGNALS, "layout", slow)
    cost = high_cost(auditor := Auditor(auditor.dataset), coarse)
    assert cost.sentence.endswith("10 min on two cores. It would be much quicker with B = 32.")
    assert high_cost(auditor, cost.cheaper) is None


@pytest.mark.parametrize("signal", ["combined", "aligned"])
def test_a_signal_that_sees_less_is_never_offered(signal, graded, monkeypatch):
    for name in ("combined", "aligned"):
        monkeypatch.setitem(SIGNALS, name, replace(SIGNALS[name], estimate_seconds=lambda *_: 600))
    cost = high_cost(Auditor(load(graded)), Settings(Grouping(signal), 0.8))
    assert (cost.seconds, cost.cheaper) == (600, None)


@pytest.mark.slow
def test_compiling_is_announced_and_done_once(tmp_path):
    code = (
        "import numpy as np; from templateleak_core._runtime import compiled as c; "
        "from templateleak_core.similarity.matching.forest import components\n"
        "with c.when_compiling(lambda: print(c.COMPILING)):\n"
        "    components(np.arange(2), np.arange(2), np.ones(2, bool))"
    )
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        for _ in "12"
    )
    assert (COMPILING in first, second) == (True, "")
