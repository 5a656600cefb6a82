"""Training and predicting tell nobody, and hold up on a device with little memory."""

import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from templateleak_core.experiments.training import detector
from tests.conftest import REPOSITORY
from tests.datasets.hub import hub
from tests.scoring.extraction.cases import write_shops

TRACKERS = ["clearml", "comet_ml", "dvclive", "mlflow", "ray", "wandb"]
TO_PICKLE = (
    "import sys, torch, safetensors.torch as s; torch.save(s.load_file(sys.argv[1]), sys.argv[2])"
)


@pytest.fixture(scope="module")
def seen(tiny_models, demo_folder, tmp_path_factory):
    """What `trials.py` sees, for a user who has every tracker and an ultralytics account."""
    folder = tmp_path_factory.mktemp("trials")
    write_shops(folder / "shops")
    (folder / "forms").mkdir()
    for file in sorted(demo_folder.glob("train/expense-*.pdf"))[:6]:
        shutil.copy(file, folder / "forms")
    for name in TRACKERS:
        code = f"open({str(folder / f'{name}.used')!r}, 'w').close(); raise ImportError"
        (folder / f"{name}.py").write_text(code)
    key, settings = "ul_" + "0" * 40, folder / "home/ultralytics/Ultralytics/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"api_key": key, "wandb": True}))

    # transformers offers a model for conversion if it has no safetensors file.
    model = shutil.copytree(tiny_models / "bert", folder / "bert")
    weights = model / "model.safetensors", model / "pytorch_model.bin"
    subprocess.run([sys.executable, "-c", TO_PICKLE, *weights], check=True)
    weights[0].unlink()
    with hub("forms/tiny", {f.name: f.read_bytes() for f in model.iterdir()}) as (address, _):
        # ultralytics keeps its trackers off when it sees that it is under test.
        hidden = ("PYTEST", "GITHUB", "HF_", "DISABLE_SAFETENSORS")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(hidden)}
        environment |= {
            "PYTHONPATH": os.pathsep.join([str(REPOSITORY), str(folder)]),
            "TEMPLATELEAK_HOME": str(folder / "home"),
            "HF_HOME": str(folder / "hub"),
            "HF_ENDPOINT": address,
            "ULTRALYTICS_API_KEY": key,
            "ULTRALYTICS_PLATFORM_URL": "http://127.0.0.1:9",
        }
        command = [sys.executable, "-m", "tests.experiments.training.trials", folder]
        done = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE)
    trackers = [file.stem for file in folder.glob("*.used")]
    return json.loads(done.stdout.splitlines()[-1]) | {"trackers": trackers}


def test_training_and_predicting_call_nobody_though_trackers_are_set_up(seen):
    assert (seen["extracted"], seen["detected"]) == (1, 2)
    assert (seen["network"], seen["trackers"], seen["conversions"]) == ([], [], [])


@pytest.mark.parametrize("model", ["extractor", "detector"])
def test_no_memory_at_the_optimisers_first_step_gives_advice(seen, model):
    assert seen[f"{model}_memory"].startswith("InputError: The GPU has too little memory")


def test_an_extractor_predicts_in_full_precision_where_it_trains_in_bfloat16(seen):
    assert set(seen["extractor_types"]) == {"torch.float32"}


def test_half_precision_does_not_round_corners_to_whole_pixels(seen):
    assert seen["half"] != seen["full"]
    edges = np.array([edge for edge in seen["half"] if 1024 < edge < 1215])
    assert len(edges) > 10
    assert np.mean(abs(edges - edges.round()) < 0.01) < 0.2


def test_training_starts_no_loader_where_shared_memory_is_full(seen):
    assert seen["loaders"] == 0


@pytest.mark.parametrize(("megabytes", "loaders"), [(64, 0), (256, 3), (8000, 8)])
def test_loaders_are_limited_to_what_shared_memory_holds(megabytes, loaders, tmp_path, monkeypatch):
    monkeypatch.setattr(detector, "_SHARED_MEMORY", tmp_path)
    monkeypatch.setattr(detector, "cores", lambda: 32)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=megabytes << 20))
    assert detector.loader_count(4, 640) == loaders
