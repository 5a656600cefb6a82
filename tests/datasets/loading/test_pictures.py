"""Every page of a TIFF, phone photographs, and pictures sorted by class."""

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin
from pillow_heif import from_pillow

from templateleak_core import load, resplit
from templateleak_core.datasets.files import images
from templateleak_core.leakage.identity import find_pages, page_id
from tests.builders import form, write_coco
from tests.datasets.formats.writers import picture, put


def write_tiff(path, *shades, **options):
    first, *others = (Image.new("L", (60 + shade, 80), shade) for shade in shades)
    first.save(put(path, ""), save_all=True, append_images=others, **options)
    return path


def shades(dataset):
    return [dataset.page_image(page, 8).getpixel((0, 0))[0] for page in range(len(dataset))]


def test_each_page_of_a_tiff_has_its_own_picture_and_size(tmp_path):
    write_tiff(tmp_path / "fax.TIFF", 10, 20, 30, compression="tiff_lzw")
    write_tiff(tmp_path / "single.tif", 40)
    for dataset in (load(tmp_path), load(tmp_path)):
        names = ["fax.TIFF#1", "fax.TIFF#2", "fax.TIFF#3", "single.tif"]
        assert (dataset.page_table["name"].tolist(), shades(dataset)) == (names, [10, 20, 30, 40])
        assert dataset.page_sizes[:, 0].tolist() == [70, 80, 90, 100]
        assert dataset.page_documents.tolist() == [0, 0, 0, 1]


def test_a_tiffs_preview_is_not_a_page(tmp_path):
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "scan.tif", True) as file:
        for shade, kind in ((10, 2), (20, 1), (30, 2)):
            Image.new("L", (9, 9), shade).save(file, "TIFF", tiffinfo={254: kind})
            file.newFrame()
    assert shades(load(tmp_path)) == [10, 30]


def test_the_later_pages_of_an_annotated_tiff_are_unlabelled(tmp_path):
    write_coco(tmp_path, train={"fax.tif": form(1)})
    write_tiff(tmp_path / "train/fax.tif", 10, 20)
    dataset = load(tmp_path)
    assert dataset.page_table["name"].tolist() == ["fax.tif", "fax.tif#2"]
    assert (dataset.labelled_pages.tolist(), len(dataset.document_table)) == ([True, False], 1)


def test_a_tiff_that_is_cut_short_or_too_long_counts_as_unread(tmp_path, monkeypatch):
    whole = write_tiff(tmp_path / "cut.tif", 10, 20, 30).read_bytes()
    put(tmp_path / "cut.tif", whole[: len(whole) // 2])
    write_tiff(tmp_path / "long.tif", 1, 2, 3, 4)
    monkeypatch.setattr(images, "MAX_FRAMES", 3)
    findings = load(tmp_path).findings
    assert findings.left_out == {"cut.tif": "it is damaged", "long.tif": "it has over 3 pages"}
    assert set(findings.unread) == set(findings.left_out)


def test_work_saved_on_a_tiffs_first_page_is_found_again(tmp_path):
    dataset = load(write_tiff(tmp_path / "fax.tif", 10, 20).parent)
    saved = page_id(dataset, 0).replace("fax.tif#1", "fax.tif")
    assert find_pages(dataset, [saved]) == {saved: 0}


def test_a_fax_of_normal_resolution_is_not_squashed(tmp_path):
    Image.new("1", (204, 98)).save(tmp_path / "fax.tif", dpi=(204, 98))
    assert load(tmp_path).page_image(0, 500).size == (204, 204)


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "photo.heif", "photo.webp"])
def test_a_phone_photograph_opens_upright(name, tmp_path):
    sideways, exif = Image.new("RGB", (128, 64), "white"), Image.Exif()
    sideways.paste("black", (0, 0, 32, 64))
    exif[274] = 6  # To be turned clockwise, which brings the black end to the top.
    if name.endswith("webp"):
        sideways.save(tmp_path / name, exif=exif)
    else:
        from_pillow(sideways).save(tmp_path / name, exif=exif.tobytes())
    dataset = load(tmp_path)
    grey = np.asarray(dataset.page_image(0, 128).convert("L"))
    assert (dataset.page_sizes.tolist(), grey.shape) == ([[64, 128]], (128, 64))
    assert grey[:24].mean() < 30 and grey[40:].mean() > 225


def write_classes(folder, pattern):
    for split in ("train", "test"):
        for name in ("memo", "form", "letter", "email", "invoice"):
            for number in (1, 2):
                file = pattern.format(split=split, name=name, number=number)
                put(folder / file, picture(file))


@pytest.mark.parametrize("pattern", ["{split}/{name}/{number}.png", "{name}/{split}/{number}.png"])
def test_a_folder_for_each_class_gives_a_field_and_no_documents(pattern, tmp_path):
    write_classes(tmp_path, pattern)
    dataset = load(tmp_path)
    paths = [dataset.images[image] for image in dataset.page_table["image"]]
    assert all(
        f"{name}/" in path for name, path in zip(dataset.fields["class"], paths, strict=True)
    )
    assert (len(dataset.document_table), dataset.splits) == (20, ("train", "test"))


@pytest.mark.slow
@pytest.mark.usefixtures("no_picture_is_read")
@pytest.mark.parametrize("listed", [False, True], ids=["folders", "lists"])
def test_an_export_keeps_each_pictures_class(listed, tmp_path):
    write_classes(
        tmp_path / "set",
        "images/{name}/{split} {number}.png" if listed else "{split}/{name}/{number}.png",
    )
    for split in ("train", "test") if listed else ():
        files = sorted((tmp_path / "set/images").glob(f"*/{split}*"))
        lines = (f"{file.parent.name}/{file.name} {len(file.parent.name)}\n" for file in files)
        put(tmp_path / f"set/labels/{split}.txt", "".join(lines))

    def classes(dataset):
        contents = (
            (dataset.root / dataset.images[i]).read_bytes() for i in dataset.page_table["image"]
        )
        return dict(zip(contents, dataset.fields["class"], strict=True))

    source, shares = load(tmp_path / "set"), {"train": 2, "valid": 1, "test": 1}
    planned = resplit(source, signal="image", shares=shares, out=tmp_path / "out").summary()
    written = load(tmp_path / "out")
    assert (classes(written), written.splits) == (classes(source), ("train", "valid", "test"))
    assert written.summary()["pages"].tolist() == planned["pages_after"].tolist()
    assert (tmp_path / "out/labels/val.txt").exists() == listed
