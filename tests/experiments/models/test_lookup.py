"""The lookup baseline for detection."""

import io

import pytest
from PIL import Image, ImageDraw

from templateleak_core import InputError, evaluate, load
from templateleak_core._runtime.files import draft_prefix
from templateleak_core.experiments.models.lookup import lookup_job
from tests.builders import SIDE, parquet_rows, write_coco, write_shard

pytestmark = pytest.mark.slow

LEFT, RIGHT, LOW = [(0, 40, 40, 200, 80)], [(0, 400, 40, 200, 80)], [(0, 40, 500, 500, 80)]


def picture(boxes):
    image, buffer = Image.new("RGB", (SIDE, SIDE), "white"), io.BytesIO()
    for _, x, y, width, height in boxes:
        ImageDraw.Draw(image).rectangle([x, y, x + width, y + height], "black")
    image.save(buffer, "PNG")
    return buffer.getvalue()


def write(folder, looks, **splits):
    """`looks` gives a page the picture of other boxes than its own, or None for no picture."""
    write_coco(folder, **splits)
    for split, pages in splits.items():
        for name, boxes in pages.items():
            if (shown := looks.get(name, boxes)) is not None:
                (folder / split / name).write_bytes(picture(shown))
    return load(folder)


def test_it_copies_by_pixels_and_not_by_the_test_labels(tmp_path):
    train = {"left.png": LEFT, "right.png": RIGHT}
    dataset = write(tmp_path, {"a.png": RIGHT}, train=train, test={"a.png": LEFT})
    [model] = evaluate(dataset, signal="layout", lookup=True).models
    assert model.scored.predictions.detections.xywh.tolist() == [list(RIGHT[0][1:])]
    assert model.slices["overlap"].score == 0


def test_it_is_perfect_on_twins_and_useless_on_new_pages_read_from_parquet(tmp_path):
    splits = {"train": {"l": LEFT, "r": RIGHT}, "test": {"a": RIGHT, "b": LOW, "c": LEFT}}
    for split, pages in splits.items():
        images = [{"image": {"bytes": picture(boxes)}} for boxes in pages.values()]
        rows = [row | image for row, image in zip(parquet_rows(pages), images, strict=True)]
        write_shard(tmp_path / f"{split}-00000-of-00001.parquet", rows, row_group_size=2)
    [model] = evaluate(load(tmp_path), signal="layout", lookup=True, cache=False).models
    assert (model.slices["overlap"].score, model.slices["novel"].score) == (1, 0)


def test_missing_images_are_a_warning_or_if_all_an_error(tmp_path):
    splits = {"train": {"l.png": LEFT}, "test": {"a.png": LEFT, "b.png": RIGHT}}
    [model] = evaluate(
        write(tmp_path / "some", {"b.png": None}, **splits), signal="layout", lookup=True
    ).models
    assert "No image for 1 test page, so nothing is predicted there: b.png." in model.warnings
    with pytest.raises(InputError, match="no image was found for any page of the train split"):
        evaluate(write(tmp_path / "none", {"l.png": None}, **splits), signal="layout", lookup=True)


def test_a_result_is_reused_until_a_picture_changes(tmp_path, home):
    dataset = write(tmp_path, {}, train={"l.png": LEFT, "r.png": RIGHT}, test={"a.png": LEFT})

    def run():
        score = evaluate(dataset, signal="layout", lookup=True).models[0].slices["full"].score
        return score, [folder.name[-1] for folder in (home / "jobs").iterdir()]

    assert run() == run() == (1, ["1"])
    (tmp_path / "test/a.png").write_bytes(picture(RIGHT))
    assert run() == (0, ["2"])


def test_a_resumed_job_deletes_the_files_that_were_left_half_written(tmp_path):
    job = lookup_job(
        write(tmp_path, {}, train={"l.png": LEFT}, test={"a.png": LEFT}), "train", "test"
    )
    targets = job.folder / "weights.pt", job.folder / "parts" / "run-1" / "checkpoint.pt"
    drafts = [target.with_name(f"{draft_prefix(target)}0000") for target in targets]
    for draft in drafts:
        draft.parent.mkdir(exist_ok=True)
        draft.write_bytes(b"cut short")
    job.finish(lambda status: None)
    assert not any(draft.exists() for draft in drafts)
