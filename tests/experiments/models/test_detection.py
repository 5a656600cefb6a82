"""Real ultralytics jobs, on the CPU."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest

from templateleak_core import InputError, evaluate, load
from templateleak_core._runtime.install import ASSETS
from templateleak_core._runtime.jobs import Job
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.experiments.models.detection import detection_job, read_result
from templateleak_core.experiments.models.weights import find_weights
from templateleak_core.ui.cli.main import main
from tests._runtime.pool.dask_cluster import dask_cluster
from tests.datasets.hub import hub

pytestmark = pytest.mark.slow

SMALL = ASSETS / "demo" / "small.pt"


def python(code, *words, cwd):
    """ultralytics patches the process that imports it, so it never runs in this one."""
    start = "import atexit, gc, sys; gc.disable(); atexit.register(gc.freeze); "
    start += "from templateleak_core.experiments.models.runtime import import_ultralytics as i; "
    command = [sys.executable, "-c", f"{start}ultralytics = i(); {code}", *map(str, words)]
    subprocess.run(command, check=True, cwd=cwd)


def predict(dataset, model, out):
    words = ["predict", dataset.root, "--model", model, "--device", "cpu", "--out", out]
    return main(list(map(str, words)))


def full_score(dataset, predictions):
    return (
        evaluate(dataset, predictions, signal="layout", permutations=1)
        .models[0]
        .slices["full"]
        .score
    )


def boxes_by_page(job):
    raw = read_result(job)
    rows = zip(raw.box_pages, raw.xywh.tolist(), raw.scores, raw.box_classes, strict=True)
    return sorted((raw.page_keys[page], *rest) for page, *rest in rows)


def wait_for_a_part(job):
    while not list(job.parts()):
        assert job.status().active, job.log()
        time.sleep(0.01)


def test_a_killed_job_and_a_cancelled_one_resume_to_the_same_result(few_forms):
    job = detection_job(few_forms, "test", find_weights("demo-small"), "cpu", None)
    job.start()
    assert job.wait().state == "done"
    whole = boxes_by_page(job)

    def kill(job):
        os.kill(int(re.findall(r"Process (\d+)", job.log())[-1]), signal.SIGKILL)

    for stop, state in ((kill, "interrupted"), (Job.cancel, "cancelled")):
        finished = job
        job = detection_job(few_forms, "test", find_weights("demo-small"), "cpu", None)
        job.start()
        wait_for_a_part(job)
        stop(job)
        assert job.wait().state == state
        if state == "cancelled":
            assert sum(len(part["pages"]) for part in job.parts()) >= job.status().done
        assert boxes_by_page(finished) == whole
        job = detection_job(few_forms, "test", find_weights("demo-small"), "cpu", None)
        job.start()
        assert job.wait().state == "done"
        assert "Resuming after" in job.log().rpartition("Process")[2]
        assert boxes_by_page(job) == whole
        assert not finished.folder.exists()


def test_a_cluster_that_loses_a_worker_detects_what_this_machine_does(few_forms, tmp_path):
    def detect(address, dying=None):
        with scheduled_on(address):
            job = detection_job(few_forms, "test", find_weights("demo-small"), "cpu", None)
        job.start()
        if dying:
            wait_for_a_part(job)
            dying.kill()
        assert job.wait().state == "done", job.log()
        return job.status().device, boxes_by_page(job)

    with dask_cluster(tmp_path) as (address, _, workers):
        assert detect(address, workers[0]) == (f"CPU, through {address}", detect(None)[1])


def test_the_demos_predictions_are_what_its_weights_give(demo, tmp_path):
    assert predict(demo, "demo-small", tmp_path / "now.json") == 0
    now, shipped = evaluate(
        demo, [tmp_path / "now.json", ASSETS / "demo/small.json.gz"], signal="layout"
    ).models
    for name, part in shipped.slices.items():
        assert now.slices[name].score == pytest.approx(part.score, abs=0.005)
    assert min(shipped.slices["overlap"].per_class.values()) > 0.5


def test_onnx_and_ultralytics_text_files_give_the_same_score(few_forms, tmp_path):
    content = {"images": [], "annotations": [], "categories": []}
    content["categories"] = [{"id": i, "name": name} for i, name in enumerate(few_forms.classes)]
    (images := tmp_path / "coco/test").mkdir(parents=True)
    for page in few_forms.split_pages("test").tolist():
        (image := few_forms.page_image(page, 640)).save(images / f"{page}.png")
        size = {"width": image.width, "height": image.height}
        content["images"].append({"id": page, "file_name": f"{page}.png", **size})
        boxes = (few_forms.page_boxes(page) * (image.size * 2)).tolist()
        labels = few_forms.boxes.classes[few_forms.boxes.rows(page)].tolist()
        for box, label in zip(boxes, labels, strict=True):
            content["annotations"].append({"image_id": page, "category_id": label, "bbox": box})
    (images / "_annotations.coco.json").write_text(json.dumps(content))
    (tmp_path / "it's yolov5.pt").write_bytes(SMALL.read_bytes())
    (tmp_path / "m.pt").write_bytes(SMALL.read_bytes())
    python(
        "m = ultralytics.YOLO('m.pt'); m.predict('coco/test', conf=0.001, max_det=1000, "
        "device='cpu', save_txt=True, save_conf=True, project=sys.argv[1]); "
        "m.export(format='onnx', imgsz=(512, 416), simplify=False)",
        tmp_path / "runs",
        cwd=tmp_path,
    )
    dataset = load(tmp_path / "coco")
    from_text = full_score(dataset, tmp_path / "runs")
    assert from_text > 0.5
    for weights in ("it's yolov5.pt", "m.onnx"):
        assert predict(dataset, tmp_path / weights, tmp_path / "out.json") == 0
        assert full_score(dataset, tmp_path / "out.json") == pytest.approx(from_text, abs=0.005)


def test_a_checkpoint_cannot_run_code(few_forms, tmp_path, capsys):
    marker = tmp_path / "it ran"
    python(
        "import os, torch; reduce = lambda self: (os.mkdir, (sys.argv[1],)); "
        "torch.save({'model': type('Trap', (), {'__reduce__': reduce})()}, 'trap.pt')",
        marker,
        cwd=tmp_path,
    )
    assert predict(few_forms, tmp_path / "trap.pt", tmp_path / "out.json") == 2
    assert "trap.pt: cannot be used" in capsys.readouterr().err
    assert not marker.exists()
    assert not (tmp_path / "out.json").exists()


def test_weights_come_from_a_hub_by_id(few_forms, tmp_path, monkeypatch, capsys):
    with hub("forms/tiny", {"README.md": b"", "tiny.pt": SMALL.read_bytes()}) as (address, _):
        for name, value in (("ENDPOINT", address), ("HOME", tmp_path), ("HUB_CACHE", tmp_path)):
            monkeypatch.setenv(f"HF_{name}", str(value))
        assert predict(few_forms, "forms/tiny", tmp_path / "out.json") == 0
        assert predict(few_forms, "FFDNet-S", tmp_path / "none.json") == 2
    assert full_score(few_forms, tmp_path / "out.json") > 0.5
    assert "jbarrow/FFDNet-S: cannot be downloaded" in capsys.readouterr().err


@pytest.mark.parametrize("typed", ["yolo11n.pt", "runs/best.pt", "runs/weights/best", "nothing"])
def test_a_mistyped_path_is_not_taken_for_a_download(typed):
    with pytest.raises(InputError, match="no such file"):
        find_weights(typed)


def test_without_the_extra_the_error_says_how_to_install_it(
    few_forms, monkeypatch, tmp_path, capsys
):
    monkeypatch.setitem(sys.modules, "ultralytics", None)
    assert predict(few_forms, "demo-small", tmp_path / "out.json") == 2
    assert 'pip install "templateleak[detector]"' in capsys.readouterr().err


def test_scoring_imports_neither_torch_nor_streamlit(few_forms):
    code = (
        "import sys; from templateleak_core import evaluate, load; "
        "evaluate(load(sys.argv[1]), lookup=True); "
        "sys.exit(any(name in sys.modules for name in ('torch', 'ultralytics', 'streamlit')))"
    )
    assert subprocess.run([sys.executable, "-c", code, few_forms.root]).returncode == 0
