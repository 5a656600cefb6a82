"""A page that could not be read is not compared, says why, and is tried again next time."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pypdfium2 as pdfium
import pytest
from reportlab.pdfgen.canvas import Canvas

from templateleak_core import audit, load
from templateleak_core._runtime.messages import silent
from templateleak_core._runtime.pool.work import Failure
from templateleak_core.datasets.page_source import PageSource
from templateleak_core.datasets.pictures import map_pages
from templateleak_core.reports.pictures import drawing
from templateleak_core.titles import outlines
from templateleak_core.titles.model import default_model
from templateleak_core.titles.reading import page_texts
from tests._runtime.pool import troubles
from tests.datasets.formats.writers import picture, plain_pdf
from tests.datasets.hub import hub

pytestmark = pytest.mark.slow
PICTURES = Path(__file__).parent.parent / "cases/images-beside-pdfs"


@pytest.mark.parametrize("signal", ["combined", "image"])
def test_a_picture_that_was_not_fetched_is_not_taken_for_a_blank_page(signal, monkeypatch):
    files = {f.relative_to(PICTURES).as_posix(): f.read_bytes() for f in PICTURES.glob("*/*.png")}
    failing = {"test/x.png"}
    with hub("team/forms", files, "datasets") as (address, stand_in):
        stand_in.fault = lambda name: 404 if name in failing else None
        monkeypatch.setenv("HF_ENDPOINT", address)
        first = audit(dataset := load("team/forms"), signal=signal)
        cause = "its picture could not be fetched from Hugging Face"
        assert first.not_compared.table().to_numpy().tolist() == [["x.png", "test", cause]]
        assert (first.overlap.fraction, first.highest_fraction) == (0, 0.5)
        page = dataset.page_table["name"].tolist().index("x.png")
        assert not drawing.picture(dataset, page, 100)
        failing.clear()
        second = audit(load("team/forms"), signal=signal)
        assert (second.overlap.fraction, bool(second.not_compared)) == (0.5, False)
        assert drawing.picture(dataset, page, 100)


def write_pictures(path, paths, **options):
    images = [pa.array([picture(str(row)) for row in range(len(paths))]), paths]
    pq.write_table(
        pa.table({"image": pa.StructArray.from_arrays(images, ["bytes", "path"])}), path, **options
    )


def test_damage_in_a_shard_costs_only_its_row_group(tmp_path):
    shard = tmp_path / "train.parquet"
    write_pictures(shard, pa.array(list("abcdef")), row_group_size=2, use_dictionary=False)
    start = pq.read_metadata(shard).row_group(1).column(0).data_page_offset
    with shard.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 40)
    table = audit(load(tmp_path), signal="image").not_compared.table()
    assert table["page"].tolist() == ["c", "d"]
    assert set(table["cause"]) == {"its picture lies in a damaged part of its shard"}


def test_a_page_that_crashes_takes_no_other_page_of_its_file_with_it(tmp_path):
    plain_pdf(tmp_path / "a.pdf", pages=4)
    pages = [PageSource(tmp_path, "a.pdf", place, tmp_path, None, False) for place in range(4)]
    crash = Failure("it crashed the process that read it")
    assert list(map_pages(pages, 20, troubles.crash_on_second_page)) == [0, crash, 2, 3]


def write_chapters(path):
    canvas = Canvas(str(path))
    for text in ("First", "Second", "Third"):
        canvas.drawString(72, 700, text)
        canvas.showPage()
    canvas.save()
    return path


def test_a_failed_page_keeps_its_place_in_the_title_reader(tmp_path, monkeypatch):
    get_page = pdfium.PdfDocument.get_page

    def fail_on_second(document, index):
        if index == 1:
            raise pdfium.PdfiumError("Failed to load page.")
        return get_page(document, index)

    monkeypatch.setattr(pdfium.PdfDocument, "get_page", fail_on_second)
    assert list(page_texts(write_chapters(tmp_path / "a.pdf"))) == ["First", None, "Third"]
    request = outlines.OutlineRequest("a.pdf", 3, [])
    assert outlines._outline(tmp_path, default_model(), (request, {})).unread == [1]


def test_an_outline_that_failed_is_not_cached(tmp_path, monkeypatch):
    write_chapters(tmp_path / "a.pdf")

    def read():
        request = outlines.OutlineRequest("a.pdf", 3, [])
        return next(outlines.read_outlines(tmp_path, [request], default_model(), True, silent))

    with monkeypatch.context() as patch:
        patch.setattr(outlines, "_outline", troubles.crash)
        assert (read().unread, read().cause) == ([0, 1, 2], "it crashed the process that read it")
    assert (read().unread, read().problem) == ([], "")
