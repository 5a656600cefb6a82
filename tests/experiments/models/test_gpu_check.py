"""The command that checks a GPU. The CPU in half precision stands in for one."""

import re

import pytest

from templateleak_core.experiments.models import gpu_check
from templateleak_core.experiments.models.gpu_check import GpuCheck

pytestmark = pytest.mark.slow


def test_it_scores_on_both_devices_and_times_one(few_forms, run):
    options = "--device", "cpu", "--half", "--sample", 3, "--seconds", 1
    status, out, err = run("check-gpu", few_forms.root, *options)
    assert "CPU, half precision" in out and "on 3 test pages" in out, err
    there, cpu = map(float, re.search(r"([\d.]+) there, and ([\d.]+)", out).groups())
    assert cpu > 50 and there == pytest.approx(cpu, abs=2)
    assert status == ("do not agree" in out)
    assert re.search(r"Speed +[\d.]+ pages a second\nWaiting +\d+% of the time", out)


@pytest.mark.parametrize(("score", "status"), [(0.7009, 0), (0.6991, 0), (0.7011, 1), (0.686, 1)])
def test_it_fails_beyond_a_tenth_of_a_point(score, status, graded, run, monkeypatch):
    monkeypatch.setattr(gpu_check, "check_gpu", lambda *_: GpuCheck("GPU", 9, score, 0.7, 80, 0.25))
    found, out, _ = run("check-gpu", graded)
    assert (found, "do not agree" in out) == (status, bool(status))
    assert "80.0 pages a second" in out and "25% of the time" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no test page has both a picture and boxes"),
        (["--sample", 0], "--sample"),
        (["--device", "gpu"], "The device must be"),
        (["--scheduler", "tcp://127.0.0.1:9"], "checks this machine"),
    ],
)
def test_what_cannot_be_checked_is_refused(graded, run, words, message):
    status, _, err = run("check-gpu", graded, *words)
    assert status == 2 and message in err
