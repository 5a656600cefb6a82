"""The check that a data set is the one in `writers`, however it was written."""

import re

import pytest

from templateleak_core import audit
from tests.datasets.formats.writers import CLASSES, HEIGHT, PAGES, WIDTH

SLICES = {"twin": "overlap", "near": "overlap", "later": "novel", "new [a]": "novel"}


def assert_same(dataset, *, pictured=True, warnings=()):
    result = audit(dataset, signal="layout", permutations=200)
    pages = result.pages()
    pages = pages.assign(
        name=[re.sub(r"(?i)^.*/|\.(png|jpg|pdf#1)$", "", n) for n in pages["page"]]
    )
    rows = pages.reset_index().set_index("name")
    assert len(dataset) == len(PAGES)
    for split, name, boxes in PAGES:
        row = rows.loc[name]
        assert row["split"] == split
        found = dataset.page_boxes(row["index"]) * [WIDTH, HEIGHT, WIDTH, HEIGHT]
        assert found.ravel() == pytest.approx([v for box in boxes for v in box[1:]], abs=0.01)
        classes = dataset.boxes.classes[dataset.boxes.rows(row["index"])]
        if dataset.format != "sroie":  # It has no classes.
            assert [dataset.classes[c] for c in classes] == [CLASSES[box[0]] for box in boxes]
        assert (dataset.page_image(row["index"], 8) is not None) == pictured
    assert rows["slice"].dropna().to_dict() == SLICES
    assert rows.loc["near", "similarity"] == pytest.approx(0.9)
    assert (result.overlap.valid_only_pages, len(dataset.document_table)) == (1, len(PAGES))
    assert len(dataset.warnings) == len(warnings), dataset.warnings
    assert all(part in whole for part, whole in zip(warnings, dataset.warnings, strict=True))
    return result
