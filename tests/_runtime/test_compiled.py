import subprocess
import sys

import pytest

KERNEL = (
    "from templateleak_core._runtime.compiled import kernel\n{}\n@kernel\ndef {}():\n return {}"
)


@pytest.mark.slow
def test_a_kernel_is_compiled_again_when_one_that_it_calls_has_changed(tmp_path):
    (tmp_path / "middle.py").write_text(KERNEL.format("from inner import c", "b", "c()"))
    (tmp_path / "outer.py").write_text(KERNEL.format("from middle import b", "a", "b()"))
    for value in (1, 22):
        (tmp_path / "inner.py").write_text(KERNEL.format("", "c", value))
        command = [sys.executable, "-c", "import outer; print(outer.a())"]
        assert int(subprocess.check_output(command, cwd=tmp_path)) == value
