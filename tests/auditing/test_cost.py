import os
import subprocess
import sys
from dataclasses import replace

from templateleak_core import load
from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.cost import high_cost
from templateleak_core.compiled import COMPILING
from templateleak_core.settings import Grouping, Settings
from tests.builders import form, parquet_rows, write_shard


def write_crowded(folder):
    """Enough boxes for `aligned` to take over half a minute."""
    for split in ("train", "test"):
        pages = {f"{split}{n}.png": form(*range(n, n + 500)) for n in range(350)}
        write_shard(folder / f"{split}.parquet", parquet_rows(pages))
    return folder


def test_a_costly_setting_comes_with_a_cheaper_one(tmp_path):
    auditor, aligned = Auditor(load(write_crowded(tmp_path))), Settings(Grouping("aligned"), 0.8)
    cost = high_cost(auditor, aligned)
    assert cost.sentence.endswith("much quicker with the layout signal.")
    assert high_cost(auditor, cost.cheaper) is None
    assert high_cost(auditor, replace(aligned, grouping=Grouping(bins=4))) is None


def test_compiling_is_announced_and_done_once(tmp_path):
    code = (
        "import numpy as np; from templateleak_core import compiled as c; "
        "from templateleak_core.matching.forest import components\n"
        "with c.when_compiling(lambda: print(c.COMPILING)):\n"
        "    components(np.arange(2), np.arange(2), np.ones(2, bool))"
    )
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        for _ in "12"
    )
    assert (COMPILING in first, second) == (True, "")
