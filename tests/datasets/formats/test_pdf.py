"""PDF form fields become boxes, and unreadable PDFs become warnings."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import ImageOps

from templateleak_core import InputError, load
from tests.builders import text_field, write_pdf

RECT = (100, 600, 300, 630)
BLACK_RECT = b"0 g 100 600 200 30 re f"


@pytest.mark.parametrize("rotation", [0, 90, 180, 270, -90])
@pytest.mark.parametrize(
    "frame",
    [
        {},
        {"CropBox": (50, 120, 500, 700)},
        {"MediaBox": (-40, 30, 560, 830)},
        {"MediaBox": (20, 30, 560, 780), "CropBox": (700, 700, 0, 100)},
    ],
)
def test_a_box_lies_on_the_ink_that_is_drawn_under_its_field(rotation, frame, tmp_path):
    keys = {"Rotate": rotation, **frame}
    dataset = load(
        write_pdf(tmp_path / "a.pdf", [[text_field()]], page_keys=keys, drawing=BLACK_RECT)
    )
    image = dataset.page_image(0, 800)
    ink = np.array(ImageOps.invert(image).getbbox()) / np.tile(image.size, 2)
    x, y, width, height = dataset.page_boxes(0)[0]
    assert [x, y, x + width, y + height] == pytest.approx(ink, abs=0.004)


KINDS = [
    ({"FT": "/Tx"}, "Text"),
    ({"FT": "/Ch", "Ff": 1 << 17}, "Text"),
    ({"FT": "/Ch"}, None),
    ({"FT": "/Btn"}, "CheckBox"),
    ({"FT": "/Btn", "Ff": 1 << 15}, "CheckBox"),
    ({"FT": "/Btn", "Ff": 1 << 16}, None),
    ({"FT": "/Sig"}, "Signature"),
]


@pytest.mark.parametrize("field_tree", [True, False])
@pytest.mark.parametrize(
    "name_field",
    [
        lambda keys, i: {**keys, "T": f"f{i}"},
        lambda keys, i: {"Parent": {**keys, "T": f"f{i}"}},
        lambda keys, i: keys,
        lambda keys, i: {"Parent": keys},
        lambda keys, i: {**keys, "T": "same"},
    ],
    ids=["named", "inherited", "nameless", "nameless-inherited", "same-name"],
)
def test_fields_get_commonforms_classes(name_field, field_tree, tmp_path):
    widgets = [{**name_field(keys, i), "Rect": RECT} for i, (keys, _) in enumerate(KINDS)]
    widgets.append({"Subtype": "/Link", "Rect": RECT})
    dataset = load(write_pdf(tmp_path / "a.pdf", [widgets], field_tree=field_tree))
    assert [dataset.classes[c] for c in dataset.boxes.classes] == [c for _, c in KINDS if c]
    assert dataset.warnings == ()


def test_a_bad_field_is_named_and_the_rest_of_its_page_loads(tmp_path):
    widgets = [text_field("a", (300, 630, 100, 600)), {"FT": "/Tx", "T": "b"}, {"Rect": RECT}]
    dataset = load(write_pdf(tmp_path / "a.pdf", [[], widgets]))
    assert dataset.page_table["name"].tolist() == ["a.pdf#1", "a.pdf#2"]
    assert dataset.boxes.xywh.tolist() == [[100, 170, 200, 30]]
    assert "annotation 2 on a.pdf#2" in dataset.warnings[0]
    assert "annotation 3 on a.pdf#2" in dataset.warnings[1]


@pytest.mark.parametrize("algorithm", ["RC4-128", "AES-128", "AES-256"])
def test_an_empty_password_is_no_obstacle(algorithm, tmp_path):
    widgets = [text_field(), {"FT": "/Sig", "Rect": RECT}]
    dataset = load(write_pdf(tmp_path / "a.PDF", [widgets], password=("", algorithm)))
    assert dataset.boxes.classes.tolist() == [0, 2]
    assert dataset.page_image(0, 100).size == (75, 100)


def test_unreadable_files_are_warnings_until_none_is_left(tmp_path):
    good = write_pdf(tmp_path / "train/good.pdf", [[text_field()]])
    write_pdf(tmp_path / "train/locked.pdf", [[]], password=("secret", "AES-128"))
    (tmp_path / "train/cut.pdf").write_bytes(good.read_bytes()[:80])
    (tmp_path / "train/void.pdf").touch()
    dataset = load(tmp_path)
    assert (len(dataset), dataset.findings.rejected_files) == (1, 3)
    assert dataset.warnings == (
        "train/cut.pdf: skipped, because it is damaged or not a PDF.",
        "train/locked.pdf: skipped, because it needs a password.",
        "train/void.pdf: skipped, because it is damaged or not a PDF.",
    )
    good.unlink()
    with pytest.raises(InputError, match=r"no page could be read.*cut\.pdf"):
        load(tmp_path)


def test_equal_bytes_make_one_document_and_equal_names_do_not(tmp_path):
    write_pdf(tmp_path / "train/form.pdf", [[text_field("a")]])
    write_pdf(tmp_path / "test/form.pdf", [[text_field("b")]])
    assert load(tmp_path).shared_documents.empty
    shutil.copy(tmp_path / "train/form.pdf", tmp_path / "test/copy.pdf")
    dataset = load(tmp_path)
    assert dataset.shared_documents["name"].tolist() == ["train/form.pdf", "copy.pdf"]
    assert dataset.summary()["documents"].to_dict() == {"train": 1, "test": 2}


def test_pages_render_from_many_threads(demo):
    with ThreadPoolExecutor(6) as pool:
        images = list(pool.map(lambda page: demo.page_image(page % 20, 120).tobytes(), range(80)))
    assert images == images[:20] * 4
