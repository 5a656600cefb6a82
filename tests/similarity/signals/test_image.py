"""The image signal, on augmented copies and on pages that only look alike."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from templateleak_core import audit, load
from tests.builders import write_shard
from tests.similarity.signals.scans import CHANGES, picture, twins

pytestmark = pytest.mark.slow


def folder_of(tmp_path, **splits):
    for split, images in splits.items():
        (tmp_path / split).mkdir()
        for name, image in images.items():
            image.save(tmp_path / split / f"{name}.png")
    return load(tmp_path, cache=False)


@pytest.mark.parametrize("line_count", [2, 25])
def test_copies_are_found_and_other_pages_are_not(line_count, tmp_path):
    rng = np.random.default_rng(0)
    train = {f"of-{name}": picture(rng, line_count) for name in CHANGES}
    test = {name: change(train[f"of-{name}"]) for name, change in CHANGES.items()}
    test |= {f"new{n}": picture(rng, line_count) for n in range(20)}
    result = audit(folder_of(tmp_path, train=train, test=test), signal="image")
    assert twins(result) == {f"{name}.png": f"of-{name}.png" for name in CHANGES}
    assert result.outcome.largest_cluster == 2


def test_blank_pages_page_numbers_and_black_borders_match_nothing(tmp_path):
    rng = np.random.default_rng(0)

    def pages(number):
        numbered = picture(rng, 0)
        ImageDraw.Draw(numbered).text((300, 760), number, 0)
        bordered = ImageOps.expand(picture(rng, 12), 60, 0)
        return {"blank": picture(rng, 0), "numbered": numbered, "bordered": bordered}

    result = audit(folder_of(tmp_path, train=pages("17"), test=pages("18")), signal="image")
    assert (result.overlap.test_pages, result.overlap.overlap_pages) == (2, 0)


@pytest.mark.parametrize(("width", "margin"), [(2, 0), (2, 30), (5, 0), (40, 0)])
def test_a_frame_does_not_join_pages_that_are_mostly_white(width, margin, tmp_path):
    rng = np.random.default_rng(0)

    def framed():
        return ImageOps.expand(ImageOps.expand(picture(rng, 2), width, 0), margin, 255)

    train, test = ({f"{word}{n}": framed() for n in range(5)} for word in ("old", "new"))
    test["copy"] = CHANGES["recompressed"](train["old0"])
    assert twins(audit(folder_of(tmp_path, train=train, test=test), signal="image")) == {
        "copy.png": "old0.png"
    }


def test_a_flipped_copy_is_shown_flipped_back(tmp_path):
    page = picture(np.random.default_rng(0), 9)
    result = audit(
        dataset := folder_of(tmp_path, train={"a": page}, test={"b": ImageOps.mirror(page)}),
        signal="image",
    )
    assert "left to right" in result.signal.compare(dataset, result.settings.grouping, 0, 1).reason
    assert (result.signal.align(dataset, 0, 1) @ [0.1, 0.3, 1]) == pytest.approx([0.9, 0.3, 1])


def test_images_inside_parquet_with_a_damaged_one(tmp_path):
    rng = np.random.default_rng(0)

    def row(name, image):
        image.save(buffer := io.BytesIO(), "PNG")
        return {"image": {"bytes": buffer.getvalue(), "path": name}}

    page, damaged = picture(rng, 9), {"image": {"bytes": b"no picture", "path": "bad.png"}}
    write_shard(tmp_path / "train.parquet", [row("a.png", page), damaged])
    copy = page.resize((300, 400), Image.Resampling.LANCZOS)
    write_shard(tmp_path / "test.parquet", [row("b.png", picture(rng, 9)), row("c.png", copy)])
    assert twins(audit(load(tmp_path), signal="image")) == {"c.png": "a.png"}
