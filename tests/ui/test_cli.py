"""The audit command's outputs and exit statuses, and what starting a command imports."""

import json
import subprocess
import sys

import pytest

from templateleak_core import audit, load
from tests.builders import form, write_coco


@pytest.fixture
def folder(tmp_path):
    train = {"=1+1.png": form(1, 2, 3, 4, 5)}
    test = {"twin.png": form(1, 2, 3, 4), "new.png": form(9), "blank.png": []}
    return write_coco(tmp_path / "set", train=train, test=test)


def test_json_has_the_documented_shape_and_equals_the_python_api(folder, run):
    status, out, _ = run("audit", folder, "--json", "--bins=16", "--seed=3", "--sweep=0.9,0.6")
    report = json.loads(out)
    assert status == 0
    assert report == audit(load(folder), bins=16, seed=3, sweep=[0.6, 0.9]).to_dict()
    assert report["schema"] == 1
    assert report["dataset"]["splits"]["test"] == {
        "documents": 3,
        "pages": 3,
        "annotated_pages": 2,
        "boxes": 5,
    }
    settings = {"signal": "layout", "tau": 0.8, "bins": 16, "permutations": 1000, "seed": 3}
    assert settings.items() <= report["settings"].items()
    assert {"null_mean", "null_std", "z", "p_value"} <= set(report["permutation"])
    assert [point["tau"] for point in report["sweep"]] == [0.6, 0.9]
    assert {"overlap", "permutation", "verdict"} <= set(report["sweep"][0])


def test_the_summary_leads_with_exposure_and_does_not_call_refuted_clean(folder, run):
    out = " ".join(run("audit", folder, "--signal=layout")[1].split())
    assert out.startswith("1 of 2 annotated test pages (50%) shares a template with training.")
    assert "“refuted”, which judges the split and not the score" in out
    assert "no proof of a clean split" in " ".join(
        run("audit", folder, "--signal=layout", "--tau=1")[1].split()
    )


def test_pages_csv_has_every_page_and_no_formula(folder, run, tmp_path):
    run("audit", folder, "--signal=layout", "--pages", tmp_path / "pages.csv")
    assert (tmp_path / "pages.csv").read_text().splitlines() == [
        "page,document,split,cluster,slice,boxes,nearest_train_page,similarity,template,family",
        "'=1+1.png,'=1+1.png,train,0,,5,,,Layout of 5 Text,0",
        "twin.png,twin.png,test,0,overlap,4,'=1+1.png,0.8,Layout of 5 Text,0",
        "new.png,new.png,test,1,novel,1,,,Layout of 1 Text,1",
        "blank.png,blank.png,test,,empty,0,,,,",
    ]


def test_the_gate_trips_only_above_its_limit_and_still_writes(folder, run, tmp_path):
    assert run("audit", folder, "--signal=layout", "--fail-above=0.5")[0] == 0
    status, out, err = run(
        "audit", folder, "--signal=layout", "--fail-above=0.49", "--json", "--pages", tmp_path / "p"
    )
    assert (status, json.loads(out)["overlap"]["fraction"]) == (1, 0.5)
    assert "above the limit" in err
    assert (tmp_path / "p").exists()


def test_a_gate_that_cannot_be_checked_does_not_pass(folder, run):
    assert run("audit", folder / "train")[0] == 0
    assert run("audit", folder / "train", "--fail-above=0.5")[0] == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("audit {0}/nowhere", "nowhere: no such file or folder"),
        ("audit {0} --tau 1.5", "tau must be above 0 and at most 1"),
        ("audit {0} --splits {0}/none.csv", "none.csv: no such file"),
        ("audit {0} --fail-above 20", "a fraction from 0 to 1"),
        ("audit {0} --pages {0}/no/p.csv", "its folder does not exist"),
        ("audit {0} --pages {0}/test/_annotations.coco.json", "one of the data set's own files"),
        ("audti", "audti: no such file or folder"),
        ("app {0} --port 70000", "--port must be"),
    ],
)
def test_bad_input_gets_a_message_and_status_2(words, cause, folder, run):
    status, out, err = run(*words.format(folder).split())
    assert (status, out) == (2, "")
    assert cause in err


def test_a_folder_with_no_data_set_says_what_is_read(tmp_path, run):
    assert "the folder is empty" in run("audit", tmp_path)[2]
    (tmp_path / "notes.docx").touch()
    assert "reads COCO JSON, FUNSD, XFUND" in run("audit", tmp_path)[2]


@pytest.mark.slow
def test_an_audit_imports_no_heavy_library(folder):
    code = (
        "import sys; from templateleak_core.ui.cli.main import main; main(sys.argv[1:]);"
        "print({'streamlit', 'torch', 'plotly', 'datasketch'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code, "audit", folder], capture_output=True)
    assert done.stdout.splitlines()[-1] == b"set()"


def test_help_does_not_wait_for_pandas_or_numba():
    code = (
        "import sys, templateleak_core.ui.cli.main; print({'pandas', 'numba'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert done.stdout.splitlines() == [b"set()"]


def test_a_mistyped_command_is_not_taken_for_a_path(run, folder):
    status, _, errors = run("audti", folder)
    assert (status, "Did you mean audit?" in errors) == (2, True)
