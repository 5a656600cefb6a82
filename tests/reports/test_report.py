import csv
import json
import shlex
import shutil

import pytest

from templateleak_core import InputError, audit, evaluate, load, report, resplit
from templateleak_core._runtime.messages import silent
from templateleak_core.datasets.loading.fingerprint import fingerprint
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.corrections import save_correction
from templateleak_core.reports.html import first_page
from templateleak_core.reports.html.subject import gather_first_page
from templateleak_core.scoring.evaluator import Evaluator
from templateleak_core.scoring.predictions.raw import MappingChoices
from templateleak_core.scoring.settings import Scoring
from templateleak_core.scoring.sources import file_source
from tests.builders import coco, form, write_coco, write_json
from tests.datasets.formats.writers import put, write_sroie
from tests.reports.reading import body, text

NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "report.html"


def halves(folder, shared=20, novel=20):
    test = {f"t{n}.png": form(n, 500 + n) for n in range(shared + novel)}
    train = {f"old{n}.png": form(n, 500 + n) for n in [*range(shared), 300]}
    return load(write_coco(folder, train=train, test=test))


def predictions(path, right, count=40):
    boxes = [
        (n, box) for n in range(count) for box in (form(n, 500 + n) if right(n) else form(899))
    ]
    rows = [{"image_id": n, "category_id": 0, "bbox": box[1:], "score": 0.9} for n, box in boxes]
    return write_json(path, rows)


@pytest.mark.parametrize(
    ("shared", "novel", "right", "conclusion"),
    [
        (20, 20, None, "The test score may be too high for new documents. 20 of 40"),
        (20, 20, lambda n: n < 20 or n % 4 == 0, "The test score is too optimistic"),
        (20, 20, lambda n: n >= 20 or n % 4 == 0, "We see no sign"),
        (20, 20, lambda n: n % 2 or n == 0, "We cannot tell whether the test score is too high"),
        (2, 38, lambda n: n < 2, "We cannot tell whether the test score is too high"),
        (40, 0, lambda n: True, "The test score says nothing about new documents"),
        (0, 40, lambda n: True, "This audit finds no leak"),
    ],
)
def test_the_conclusion_follows_from_the_numbers(shared, novel, right, conclusion, tmp_path, file):
    dataset = halves(tmp_path / "set", shared, novel)
    result = (
        evaluate(dataset, predictions(tmp_path / "m.json", right), signal="layout")
        if right
        else audit(dataset, signal="layout")
    )
    report(result, file)
    assert text(file, "h1").startswith(conclusion)
    first_page = body(file).partition("The evidence")[0]
    assert first_page.count("Training twin</span>") == min(shared, 3)
    assert not any(term in text(file).partition("The evidence")[0] for term in ("mAP", "τ", "σ"))


@pytest.mark.parametrize(
    ("shared", "novel", "signal", "step"),
    [
        (20, 20, "layout", "Split the data again"),
        (30, 200, "layout", "from 230 pages to at most 200"),
        (0, 9, "layout", "default signal"),
        (0, 9, "combined", "by eye"),
    ],
)
def test_there_is_one_next_step_with_its_cost(shared, novel, signal, step, tmp_path, file):
    report(audit(halves(tmp_path / "set", shared, novel), signal=signal), summary=file)
    assert text(file).count("Next step") == text(file).count("Cost") == 1
    assert step in text(file)
    assert "The evidence" not in text(file)


def test_no_new_split_is_advised_for_pages_of_one_template(tmp_path, file):
    same = {f"{n}.png": form(1, 2) for n in range(3)}
    report(audit(load(write_coco(tmp_path / "set", train=same, test={"t": form(1, 2)}))), file)
    assert "collect documents of others" in text(file)


def test_the_report_is_about_the_model_that_is_asked_for(tmp_path, file, run, monkeypatch):
    dataset = halves(tmp_path / "set")
    files = [
        predictions(tmp_path / "even.json", lambda n: n % 10),
        predictions(tmp_path / "rote.json", lambda n: n < 20),
    ]
    result = evaluate(dataset, files, signal="layout")
    report(result, file)
    assert "even scores" in text(file).partition("The evidence")[0]
    report(result, file, model="rote")
    assert text(file, "h1").startswith("The test score is too optimistic")
    assert "rote scores 50.5 overall, and 100.0 on shared" in text(file)
    first, (_, *words) = body(file), shlex.split(text(file, "pre"))
    monkeypatch.chdir(tmp_path)
    assert (run(*words)[0], body(file)) == (0, first)
    with pytest.raises(InputError, match="no model named other"):
        report(result, file, model="other")


def test_with_one_split_it_cannot_tell(tmp_path, file):
    report(audit(load(write_coco(tmp_path / "set", train={"a.png": form(1)}))), file)
    assert text(file, "h1").startswith("We cannot tell whether a test score can be trusted")


def test_scans_that_layout_misses_do_not_read_as_clean(real_data, file):
    report(audit(load(real_data("naf-scans")), signal="layout"), file)
    assert "It misses a template that is shifted" in text(file)
    assert "for missed templates" in text(file).partition("The evidence")[0]


def test_sroie_does_not_read_as_clean(real_data, file):
    report(audit(load(real_data("sroie")), signal="business"), file)
    first_page = text(file).partition("The evidence")[0]
    assert "(74%) share a template" in first_page
    assert "Splitting at random is no cure" in first_page
    assert "refuted" not in first_page


def test_a_private_report_has_boxes_alone(tmp_path, file):
    write_sroie(tmp_path / "secret")
    put(
        tmp_path / "secret" / "test" / "box" / "twin.txt",
        (tmp_path / "secret/test/box/twin.txt").read_text() + "\nbroken",
    )
    dataset = load(tmp_path / "secret")
    save_correction(dataset, 0, None, "Reviewer 7")
    rows = [
        {"file_name": name, "category_id": 0, "bbox": [1, 1, 9, 9], "score": 1}
        for name in ["stray.jpg", *dataset.page_table["name"].iloc[dataset.split_pages("test")]]
    ]
    rows = [row | {"image_id": row["file_name"]} for row in rows]
    result = evaluate(dataset, write_json(tmp_path / "unnamed.json", rows), signal="layout")
    secrets = (
        "secret",
        "unnamed",
        "stray",
        "twin.",
        "Café",
        "Reviewer 7",
        "data:image",
        tmp_path.name,
    )
    report(result, file)
    assert all(secret in body(file) for secret in secrets)
    report(result, file, private=True, tables=tmp_path / "tables")
    shown = file.read_text("utf-8").partition("<script>")[0] + "".join(
        f.read_text("utf-8") for f in (tmp_path / "tables").iterdir()
    )
    assert [secret for secret in (*secrets, "née") if secret in shown] == []
    assert "<path" in shown


def test_the_command_in_it_gives_the_same_report(tmp_path, file, run, monkeypatch):
    halves(tmp_path / "my set")
    model = predictions(tmp_path / "m.json", lambda n: n < 30)
    groups = put(tmp_path / "groups.csv", "page,template\nt0.png,a\nold0.png,a\nt1.png,b\n")
    options = "--tau 0.65 --bins 16 --seed 4 --permutations 50 --max-dets 7 --document-pattern (.*)"
    run(
        "evaluate",
        tmp_path / "my set",
        "--predictions",
        model,
        *options.split(),
        "--report",
        file,
        "--groups",
        groups,
    )
    first = body(file)
    assert "closest to the known groups" in first
    _, *words = shlex.split(text(file, "pre"))
    file.unlink()
    monkeypatch.chdir(tmp_path)
    assert run(*words)[0] == 0
    assert body(file) == first


def test_the_fingerprint_follows_the_content_and_not_the_place(tmp_path):
    first = fingerprint(halves(tmp_path / "a"))
    assert fingerprint(load(tmp_path / "a")) == first  # From the cache.
    assert fingerprint(load(shutil.copytree(tmp_path / "a", tmp_path / "b"))) == first
    path = tmp_path / "b" / "test" / "_annotations.coco.json"
    path.write_text(path.read_text().replace("[5, 5, 10, 10]", "[6, 5, 10, 10]"))
    assert fingerprint(load(tmp_path / "b")) != first


def test_the_gate_trips_after_the_report_is_written(tmp_path, file, run):
    halves(tmp_path / "set")
    assert (
        run("audit", tmp_path / "set", "--signal=layout", "--fail-above", 0.1, "--report", file)[0]
        == 1
    )
    assert "50%" in text(file, "h1")


def test_it_never_overwrites_the_data_set(tmp_path):
    result = audit(halves(tmp_path))
    with pytest.raises(InputError, match="own files"):
        report(result, tmp_path / "test" / "_annotations.coco.json")


@pytest.mark.slow
def test_dense_pages_and_many_classes_stay_under_10_mb(tmp_path, file):
    def page(n):
        return [
            (k % 3000, k % 70 * 9.13 + n / 7, k // 70 * 8.31, 5.17 + 20 * n, 4.3)
            for k in range(5000)
        ]

    for split in ("train", "valid", "test"):
        content = coco(
            {f"{split}{n}.png": page(n) for n in range(9)}, [f"class {k}" for k in range(3000)]
        )
        for entry in content["annotations"]:
            entry["text"] = "long words " * 5
        write_json(tmp_path / "set" / f"{split}.json", content)
    report(audit(load(tmp_path / "set"), signal="layout", permutations=10), file)
    assert file.stat().st_size < 10_000_000
    assert "The first 60 of 3,000 rows" in text(file)


def test_the_papers_tables(tmp_path):
    name = "a|b_50%&\\x"
    result = evaluate(
        halves(tmp_path / "set"),
        {name: predictions(tmp_path / "m.json", lambda n: n < 30)},
        signal="layout",
    )
    report(result, tables=tmp_path / "tables")
    files = {file.name: file.read_text("utf-8") for file in (tmp_path / "tables").iterdir()}
    assert len(files) == 9
    (row,) = csv.DictReader(files["table-2-permutation.csv"].splitlines())
    assert float(row["z"]) == result.audit.permutation.z
    assert r"| a\|b\_50%\&\\x | Overlap | 20 | 40 | 100.0 |" in files["table-1-slices.md"]
    assert r"a\textbar{}b\_50\%\&\textbackslash{}x & Overlap & 20" in files["table-1-slices.tex"]
    assert all(content.isascii() for name, content in files.items() if name.endswith(".tex"))


@pytest.mark.slow
def test_notebooks_show_names_as_text(tmp_path):
    halves(tmp_path / "set")
    dataset = load(tmp_path / "set", split_names={"train": NAME})
    scored = evaluate(dataset, {NAME: predictions(tmp_path / "m.json", bool)})
    for result in (
        dataset,
        scored.audit,
        scored,
        resplit(dataset),
        resplit(dataset, out=tmp_path / "out"),
    ):
        assert "&lt;img" in result._repr_html_()
        assert "<img" not in result._repr_html_()
        assert "<table" in result._repr_html_()
    json.dumps(resplit(dataset).to_dict(), allow_nan=False)


def test_the_conclusion_is_not_in_doubt_only_because_the_interval_is_pending(tmp_path):
    auditor = Auditor(halves(tmp_path / "set", 20, 20))
    source = file_source("m", predictions(tmp_path / "m.json", lambda n: n < 20), MappingChoices())
    settings = audit(auditor.dataset, signal="layout").settings
    early = Evaluator(auditor).evaluate(settings, Scoring(), [source], intervals=False)
    subject = gather_first_page(auditor, early, None, silent)
    assert first_page.conclusion(subject).startswith("The test score may be too high")
