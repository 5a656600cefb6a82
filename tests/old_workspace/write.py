"""Write `forms/` and `home/` with an earlier release. README.md says how it was run."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.corrections import correct
from templateleak_core.auditing.identity import digest
from templateleak_core.cli.main import main
from templateleak_core.progress import silent
from templateleak_core.review.frame import build_frame
from templateleak_core.review.labels import save_labels
from templateleak_core.review.queue import Review

from templateleak_core import audit, load, report
from tests.builders import SIDE, form, write_coco
from tests.extraction.cases import write_shops


def write_forms(folder):
    """Test page n shares 12 - n of its boxes with training page n. The letters have no boxes."""
    train = {f"old{n}.png": form(*range(40 * n, 40 * n + 12)) for n in range(12)}
    test = {f"new{n}.png": form(*range(41 * n, 41 * n + 12)) for n in range(12)}
    write_coco(folder, train=train | {"letter.png": []}, test=test | {"reply.png": []})
    for file, words in (
        ("train/letter.png", "Dear tenant"),
        ("test/reply.png", "Yours faithfully"),
    ):
        page = Image.new("1", (SIDE, SIDE), 1)
        for line in range(6):
            place, font = (40, 60 + 70 * line), ImageFont.load_default(32)
            ImageDraw.Draw(page).text(place, f"{words} of house {line}", 0, font)
        page.save(folder / file)
    return folder


def write_work(out):
    dataset = load(write_forms(out / "forms"))
    row = dataset.page_table["name"].tolist().index
    frame = build_frame(Auditor(dataset), audit(dataset).settings, silent)
    review = Review.read(frame).with_next_batch(0.8, 0)
    for own in review.waiting("first"):
        answer = "same" if frame.similarity[own] > 0.5 else "different"
        save_labels([review.label(f"label{own}", own, answer, "first", "layout")])
    correct(dataset, row("new0.png"), None, "first")
    correct(dataset, row("old11.png"), row("new11.png"), "first")
    correct(dataset, row("letter.png"), row("reply.png"), "first")
    report(result := audit(dataset), save="before")
    review = Review.read(frame)
    expected = {
        "digests": [digest(dataset, page) for page in range(len(dataset))],
        "weights": review.weights.tolist(),
        "recommended": review.estimates.recommended,
        "audit": result.to_dict(),
    }
    (out / "expected.json").write_text(json.dumps(expected))


def write_study(out):
    write_shops(out / "shops")
    subprocess.run([sys.executable, "-m", "tests.training.tiny_models", "build", out], check=True)
    options = ["--experiment=resampled", "--runs=2", "--device=cpu", "--learning-rate=0.01"]
    assert main(["study", str(out / "shops"), f"--model={out / 'bert'}", *options]) == 0
    for job in (out / "home" / "jobs").iterdir():
        shutil.rmtree(job / "parts", ignore_errors=True)


if __name__ == "__main__":
    write_work(Path(sys.argv[1]))
    write_study(Path(sys.argv[1]))
