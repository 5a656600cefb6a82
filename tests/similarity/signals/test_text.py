"""The text signal and its spelling correction, on pages with OCR errors and filled-in values."""

import numpy as np
import pyarrow as pa
import pytest
from reportlab.pdfgen.canvas import Canvas

from templateleak_core import InputError, audit, load
from templateleak_core.similarity.signals.spelling import correct_lines
from tests.builders import form, write_coco
from tests.similarity.signals.scans import lines, load_lines, misread, twins, words


def filled(template, rng, rate=0.0, pool=None):
    values = [f"{rng.choice(pool or words(rng, 1))} {rng.integers(10**6)}" for _ in template[::2]]
    return [misread(line, rng, rate) for line in template + values]


@pytest.mark.parametrize(("templates", "copies"), [(20, 1), (3, 25)])
def test_ocr_errors_and_filled_in_values_are_forgiven(templates, copies, tmp_path):
    rng = np.random.default_rng(0)
    forms, pool = [lines(rng, 14) for _ in range(templates)], words(rng, 40)
    train = {
        f"form{n}x{c}x": filled(template, rng, 0.02, pool)
        for n, template in enumerate(forms)
        for c in range(copies)
    }
    test = {f"form{n}": filled(template, rng, 0.04, pool) for n, template in enumerate(forms)}
    test |= {f"new{n}": filled(lines(rng, 14), rng, 0.04, pool) for n in range(5)}
    found = twins(audit(load_lines(tmp_path, {"train": train, "test": test}), signal="text"))
    assert {page: twin.partition("x")[0] for page, twin in found.items()} == {
        f"form{n}": f"form{n}" for n in range(templates)
    }


def test_boilerplate_does_not_join_forms(tmp_path):
    rng = np.random.default_rng(0)
    notice, forms = lines(rng, 30), [lines(rng, 3) for _ in range(30)]
    train = {f"form{n}x{c}x": notice + forms[n] for n in range(25) for c in range(2)}
    test = {f"form{n}": notice + forms[n] for n in range(22, 27)}
    # Nine tenths of every page is the same. A page that counted all words alike would join them.
    train = {name: filled(page, rng)[: len(page) + 1] for name, page in train.items()}
    result = audit(load_lines(tmp_path, {"train": train, "test": test}), signal="text")
    assert sorted(twins(result)) == ["form22", "form23", "form24"]


def test_a_word_or_two_are_no_evidence_and_numbers_are_no_text(tmp_path):
    pages = {"short": ["Page 1 of 2"], "numbers": ["12 345", "6.78"]}
    result = audit(load_lines(tmp_path, {"train": pages, "test": pages}), signal="text")
    assert (result.overlap.test_pages, result.overlap.overlap_pages) == (1, 0)


def test_a_script_with_no_spaces(tmp_path):
    rng = np.random.default_rng(0)
    a, b = (["".join(map(chr, rng.integers(0x4E00, 0x6000, 14))) for _ in range(9)] for _ in "ab")
    splits = {"train": {"a": a}, "test": {"copy": [*a, "王小明"], "other": b}}
    assert twins(audit(load_lines(tmp_path, splits), signal="text")) == {"copy": "a"}


@pytest.mark.slow
def test_pdfs_with_no_fields_match_by_their_text_layer_and_show_the_wording(tmp_path):
    rng = np.random.default_rng(0)
    shared = lines(rng, 12)
    pages = {"train/a": [*shared, "only here"], "test/b": shared, "test/c": lines(rng, 12)}
    for name, texts in pages.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        canvas = Canvas(str(tmp_path / f"{name}.pdf"))
        for row, text in enumerate(texts):
            canvas.drawString(50, 750 - 20 * row, text)
        canvas.save()
    result = audit(dataset := load(tmp_path), signal="text")
    assert twins(result) == {"b.pdf#1": "a.pdf#1"}
    names = dataset.page_table["name"].tolist()
    pair = names.index("a.pdf#1"), names.index("b.pdf#1")
    comparison = result.signal.compare(dataset, result.settings.grouping, *pair)
    assert (comparison.texts, comparison.first.texts) == (tuple(shared), ("only here",))


def test_it_needs_text(tmp_path):
    dataset = load(write_coco(tmp_path, train={"a": form(1)}))
    with pytest.raises(InputError, match="needs boxes with text, or page images"):
        audit(dataset, signal="text")


def test_rare_words_are_corrected_and_common_ones_kept():
    given = ["total amount"] * 4 + ["totl amoumt", "totals", "form farm", "form farm", ""]
    wanted = ["total amount"] * 5 + ["total", "form farm", "form farm", ""]
    assert correct_lines(pa.array(given)).to_pylist() == wanted
