"""Train tiny real extractors of every family, on the CPU."""

import json
import shutil
import subprocess
import sys
from random import Random

import pytest
from safetensors.numpy import load_file, save_file

from templateleak_core import evaluate, load
from tests.conftest import REPOSITORY
from tests.experiments.training.tiny_models import FAMILIES
from tests.scoring.extraction.cases import gold_tags, write_forms, write_shops

pytestmark = pytest.mark.slow

KINDS = [("question", "x"), ("answer", "7"), ("other", "."), ("header", "q")]


def lines(seed, count):
    return Random(seed).choices(KINDS, k=count)


@pytest.fixture(scope="module")
def trained(tiny_models, tmp_path_factory):
    train = {f"old{n}x": lines(n, 30) for n in range(40)}
    data = write_forms(
        tmp_path_factory.mktemp("families") / "forms", train=train, test={"new": lines(99, 150)}
    )
    command = [
        sys.executable,
        "-m",
        "tests.experiments.training.tiny_models",
        "train",
        tiny_models,
        data,
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEMPLATELEAK_HOME", str(data.parent / "home"))
        done = subprocess.run(command, cwd=REPOSITORY, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_learns_and_tags_a_long_page_to_its_end(trained, family):
    found = trained[family]
    assert found["windows"] >= 6
    assert found["tags"] == [[gold_tags(lines(99, 150))]] * 2
    assert ("bbox" in found["inputs"]) == family.startswith("l")
    assert ("pixel_values" in found["inputs"]) == (family == "layoutlmv3")


def test_train_then_predict_then_evaluate(tiny_models, tmp_path, run):
    write_shops(data := tmp_path / "shops")
    recipe = ["--epochs", 8, "--learning-rate", 0.01, "--device", "cpu"]
    model = tmp_path / "model"
    status, out, err = run("train", data, "--model", tiny_models / "bert", *recipe, "--out", model)
    assert status == 0, err
    assert "will take about" in err and "0.0% could not be aligned" in out
    assert run("predict", data, "--model", model, "--out", tmp_path / "again.jsonl")[0] == 0
    assert (tmp_path / "again.jsonl").read_text() == (model / "predictions.jsonl").read_text()
    score = evaluate(load(data), tmp_path / "again.jsonl").models[0].slices["full"].score
    assert score > 0.6 and f"F1 {score * 100:.1f} on test" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--model", "./nowhere"], "no such model"),
        (["--model", "yolo-small"], "is a detector"),
        (["--model", "a/b", "--preset", "paper", "--epochs", 2], "stops by itself"),
        (["--model", "a/b", "--epochs", 0], "Epochs must be"),
        (["--model", "a/b"], "has nothing to extract"),
    ],
)
def test_what_cannot_be_trained_is_refused_at_once(graded, run, words, message):
    status, _, err = run("train", graded, *words)
    assert status == 2 and message in err


def test_weights_that_do_not_load_are_not_replaced_by_random_ones(tiny_models, tmp_path, run):
    write_shops(tmp_path / "shops")
    model = shutil.copytree(tiny_models / "bert", tmp_path / "model")
    weights = load_file(model / "model.safetensors")
    save_file(
        {f"module.{name}": array for name, array in weights.items()}, model / "model.safetensors"
    )
    status, _, err = run("train", tmp_path / "shops", "--model", model)
    assert status == 2 and "its checkpoint lacks bert.embeddings" in err
