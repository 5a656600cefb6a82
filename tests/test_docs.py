import gc
import os
import re
import shlex
import shutil
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pytest

from templateleak_core import __version__
from templateleak_core._runtime.install import ASSETS
from templateleak_core.experiments.training.config import SMALL_ENCODER
from templateleak_core.ui.cli.main import COMMANDS, main
from tests._runtime.pool.dask_cluster import dask_cluster
from tests.conftest import REPOSITORY
from tests.scoring.extraction.cases import write_shops
from tests.titles.cases import write_collection

SOURCE = ("templateleak_core", "tests")
DOCS = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])


@pytest.mark.parametrize("name", ["README.md", "docs/python-api.md"])
def test_python_examples_run(name, demo_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", (REPOSITORY / name).read_text("utf-8"), re.DOTALL)
    names = {}
    exec(code.replace("path/to/data", str(demo_folder)), names)
    assert names["result"].overlap.overlap_pages > 0


def commands(doc):
    blocks = re.findall(r"```(?:sh|yaml)\n(.*?)```", doc.read_text("utf-8"), re.DOTALL)
    lines = re.findall(r"(?m)^(?: *- run: )?(templateleak\b.*)", "\n".join(blocks))
    return [shlex.split(line, comments=True)[1:] for line in lines]


def stand_ins(doc, request):
    """Writes what a page's commands name into the present folder, and gives what to substitute."""
    data = Path("forms")
    names = dict.fromkeys(("DATA", "data", "path/to/data", "irs-forms", "/shared/pdfs"), data)
    text = doc.read_text("utf-8")
    if "RECEIPTS" in text:
        write_shops(shops := Path("shops"))
        names |= {"RECEIPTS": shops, SMALL_ENCODER: request.getfixturevalue("tiny_models") / "bert"}
    if "LONG-PDFS" in text:
        write_collection(pdfs := Path("funds"), templates=2)
        names |= {"LONG-PDFS": pdfs, "FILE.pdf": next(pdfs.rglob("*.pdf"))}
    demo = request.getfixturevalue("demo_folder")
    for file in (*demo.glob("*/expense-*"), *demo.glob("*/patient-*")):
        (data / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, data / file.parent.name)
    if "known.index" in text:
        Path("week").mkdir()
        shutil.copy(next(demo.glob("test/rental-*")), "week")
        names |= dict.fromkeys(("BATCH", "path/to/batch"), Path("week"))
    if "tcp://" in text:
        stack = ExitStack()
        request.addfinalizer(stack.close)
        names["tcp://10.0.0.1:8786"] = stack.enter_context(dask_cluster(Path.cwd(), 1))[0]
    models = {"best.pt": "small.pt", "yolo.pt": "small.pt", "results.json": "small.json.gz"}
    models |= dict.fromkeys(("FFDNet-L.pt", "FFDNet-S.pt"), "small.pt")
    models |= {"old.json": "small.json.gz", "new.json": "large.json.gz"}
    names |= {name: ASSETS / "demo" / file for name, file in models.items()}
    return names | {"templates.csv": demo / "templates.csv", "/srv/datasets": data}


@pytest.mark.slow
@pytest.mark.parametrize("doc", list(filter(commands, DOCS)), ids=lambda doc: doc.name)
def test_commands_run(doc, request, tmp_path, monkeypatch, run):
    """The dashboard is taken as far as its server, which the browser tests start."""
    served = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(gc, "set_threshold", lambda _: None)
    monkeypatch.setattr("streamlit.web.cli.main", lambda words, **_: served.append(words))
    names = stand_ins(doc, request)
    for words in commands(doc):
        if words[:1] == ["study"]:  # All the shops print their receipts from one template.
            words.append("--signal=business")
        status, out, errors = run(*(names.get(word, word) for word in words))
        assert status == ("--fail-above" in words), errors
        assert out or errors or served
        for flag, value in pairwise(words):
            assert flag not in ("--out", "--report", "--pages") or Path(value).exists()


@pytest.mark.parametrize("doc", DOCS, ids=lambda doc: doc.name)
def test_links_lead_to_files_and_their_headings(doc):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", doc.read_text("utf-8")):
        target = doc.parent / file if file else doc
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_source_files_that_are_named_exist(name):
    files = [f"/{path}" for folder in SOURCE for path in (REPOSITORY / folder).rglob("*.py")]
    named = re.findall(r"`([\w/]+/[\w]+\.py)`", (REPOSITORY / name).read_text("utf-8"))
    missing = [path for path in named if not any(file.endswith(f"/{path}") for file in files)]
    assert named and [path for path in missing if not path.endswith("yours.py")] == []


def test_the_changelog_opens_with_this_version():
    versions = re.findall(r"(?m)^## (.*)", (REPOSITORY / "CHANGELOG.md").read_text("utf-8"))
    assert versions[0] == __version__


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    options = set(re.findall(r"--[a-z-]+[a-z]", capsys.readouterr().out)) - {"--help"}
    manual = "".join(doc.read_text("utf-8") for doc in DOCS)
    assert [option for option in options if option not in manual] == []
