"""Pages that are not loaded must be counted, so that they do not pass as clean."""

import pytest
from PIL import Image

from templateleak_core import load
from tests.datasets.words.pages import DELIVERY, LIBRARY, write_pdf


@pytest.mark.slow
def test_pictures_among_pdfs_keep_the_gate_from_passing(tmp_path, run):
    for split, lines in (("train", DELIVERY), ("test", LIBRARY)):
        (tmp_path / split).mkdir()
        write_pdf(tmp_path / split / f"{split}-form.pdf", lines)
    for name in ("logo.png", "test/test-form.png"):
        Image.new("L", (9, 9)).save(tmp_path / name)
    assert run("audit", tmp_path, "--fail-above", "0.05")[0] == 0
    Image.new("L", (9, 9)).save(tmp_path / "test" / "photo.jpg")
    status, _, errors = run("audit", tmp_path, "--fail-above", "0.05")
    assert (status, "1 file not read" in errors, "test/photo.jpg" in errors) == (2, True, True)


@pytest.mark.parametrize("name", ["fax.tif", "phone.HEIC"])
def test_pages_that_a_folder_of_pictures_leaves_unread_are_counted(name, tmp_path):
    (page := Image.new("L", (9, 9))).save(tmp_path / "single.tif")
    page.save(tmp_path / name, "TIFF", save_all=True, append_images=[page])
    dataset = load(tmp_path)
    assert (dataset.findings.rejected_files, name in dataset.warnings[-1]) == (1, True)
