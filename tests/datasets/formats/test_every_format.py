"""One data set gives the same audit in every format, encoding and archive."""

import csv
import re
import shutil
from random import Random
from unicodedata import normalize

import numpy as np
import pytest

from templateleak_core import InputError, audit, load
from templateleak_core.datasets.loading.fingerprint import fingerprint
from templateleak_core.datasets.words.reading import annotated_text
from tests.datasets.formats.same_audit import assert_same
from tests.datasets.formats.writers import WRITERS, put

TEXT_FORMATS = [name for name in WRITERS if not re.search("parquet|arrow|pdf|xlsx", name)]


JSON_FORMATS = "coco funsd xfund label-studio imagefolder labelme paddleocr azure docile vrdu cord"


def text_files(folder):
    return [file for file in annotation_files(folder) if file.suffix != ".pdf"]


def annotation_files(folder):
    return sorted(f for f in folder.rglob("*") if f.is_file() and f.suffix not in (".png", ".jpg"))


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_audit(name, tmp_path):
    WRITERS["coco"](tmp_path / "reference")
    WRITERS[name](tmp_path / "set")
    wanted = assert_same(load(tmp_path / "reference"))
    for _ in ("read", "from the cache"):
        dataset = load(tmp_path / "set")
        assert dataset.format == name.split()[0]
        assert assert_same(dataset).permutation.null.tolist() == wanted.permutation.null.tolist()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_windows_encodings_and_line_ends(name, encoding, tmp_path):
    WRITERS[name](tmp_path)
    for file in text_files(tmp_path):
        file.write_text(file.read_text("utf-8"), encoding, newline="\r\n")
    assert_same(load(tmp_path))


@pytest.mark.parametrize("name", WRITERS)
def test_upper_case_extensions_and_litter(name, tmp_path):
    WRITERS[name](tmp_path / "set")
    shutil.copytree(tmp_path / "set", tmp_path / "__MACOSX")
    for file in [f for f in (tmp_path / "set").rglob("*") if f.is_file()]:
        put(file.with_name(f"._{file.name}"), b"\0\5\x16\7")
        put(file.with_name("Thumbs.db"), b"\0")
        file.rename(file.with_suffix(file.suffix.upper()))
    put(tmp_path / "README.txt", "Made in 2024.")
    assert_same(load(tmp_path))


@pytest.mark.parametrize("name", JSON_FORMATS.split())
def test_numbers_as_strings(name, tmp_path):
    WRITERS[name](tmp_path)
    for file in text_files(tmp_path):
        put(file, re.sub(r"(?<=[\[ ])(\d+\.?\d*)(?=[,\]}])", r'"\1"', file.read_text("utf-8")))
    assert_same(load(tmp_path))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
@pytest.mark.parametrize("name", ["yolo", "funsd", "pdf"])
def test_archives(name, kind, tmp_path):
    WRITERS[name](tmp_path / "my test data")
    assert_same(load(shutil.make_archive(tmp_path / "set", kind, tmp_path, "my test data")))


@pytest.mark.parametrize(("name", "line"), [("funsd", "née"), ("sroie", 'née, "1,50"')])
def test_text_is_kept(name, line, tmp_path):
    WRITERS[name](tmp_path)
    for dataset in (load(tmp_path), load(tmp_path)):
        page = int(np.argmax(dataset.box_counts))
        assert annotated_text(dataset, page).splitlines() == [line] * 10


def damage(data, rng):
    junk = [
        b"",
        b"null",
        b"-1",
        b"1e999",
        b"nan",
        b"[]",
        b"{}",
        b'""',
        b'"\\ud800"',
        b"\xff",
        b"9" * 30,
    ]
    how, place = rng.randrange(4), rng.randrange(len(data) + 1)
    if how == 0:
        return data[:place]
    if how == 1:
        return data[:place] + rng.randbytes(3) + data[place + 3 :]
    tokens = list(re.finditer(rb'"[^"]*"|[\w.]+|\[[^\[\]]*\]|\{[^{}]*\}', data))
    if not tokens:
        return rng.choice(junk)
    token = rng.choice(tokens)
    return data[: token.start()] + rng.choice(junk) + data[token.end() :]


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_gives_a_result_or_a_clear_error(name, tmp_path, rounds=25):
    WRITERS[name](tmp_path)
    rng, files, audited = Random(name), annotation_files(tmp_path), set()
    for _ in range(rounds):
        file = rng.choice(files)
        whole = file.read_bytes()
        file.write_bytes(
            damage(damage(whole, rng), rng) if rng.random() < 0.5 else damage(whole, rng)
        )
        try:
            dataset = load(tmp_path)
        except InputError as error:
            assert re.search(r"\.\w+[:,]|/", str(error))
        else:
            assert np.isfinite(dataset.boxes.xywh).all()
            assert (dataset.page_sizes > 0).all()
            if (content := (fingerprint(dataset), dataset.warnings)) not in audited:
                audit(dataset, permutations=1, sweep=()).to_dict()
                audited.add(content)
        file.write_bytes(whole)


@pytest.mark.parametrize(
    ("name", "pattern", "was", "dialect"),
    [
        ("sroie", "box/*.txt", ",", {"delimiter": ";"}),
        ("sroie", "box/*.txt", ",", {"delimiter": "\t"}),
        ("sroie", "box/*.txt", ",", {"quoting": csv.QUOTE_ALL}),
        ("paddleocr", "Label.txt", "\t", {"delimiter": "\t"}),
    ],
)
def test_lines_that_a_spreadsheet_has_saved_again(name, pattern, was, dialect, tmp_path):
    WRITERS[name](tmp_path)
    for file in tmp_path.rglob(pattern):
        rows = [line.split(was) for line in file.read_text("utf-8").splitlines()]
        with file.open("w", encoding="utf-8", newline="") as out:
            csv.writer(out, **dialect).writerows(rows)
    assert_same(load(tmp_path))


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_accents_that_a_mac_has_decomposed_in_file_names(name, tmp_path):
    WRITERS[name](tmp_path)
    for file in list(tmp_path.rglob("*é*")):
        file.rename(file.with_name(normalize("NFD", file.name)))
    dataset = load(tmp_path)
    assert (dataset.warnings, dataset.summary()["pages"].tolist()) == ((), [4, 1, 4])
    assert dataset.pictured_pages.all()


def test_a_typed_metadata_table(tmp_path):
    put(tmp_path / "metadata.csv", "Receipts\nFile Name;Company\na.png;Alder\nTotal;1\n")
    dataset = load(tmp_path)
    assert (dataset.page_name(0), dataset.fields["Company"].tolist()) == ("a.png", ["Alder"])
