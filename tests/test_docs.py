import re

import pytest

from templateleak_core.cli.main import COMMANDS, main
from tests.conftest import REPOSITORY

DOCS = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", ["README.md", "docs/python-api.md"])
def test_python_examples_run(name, demo_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", (REPOSITORY / name).read_text("utf-8"), re.DOTALL)
    names = {}
    exec(code.replace("path/to/data", str(demo_folder)), names)
    assert names["result"].overlap.overlap_pages > 0


@pytest.mark.parametrize("doc", DOCS, ids=lambda doc: doc.name)
def test_links_lead_to_files(doc):
    links = re.findall(r"\]\(([^)#]+)", doc.read_text("utf-8"))
    assert [link for link in links if not (doc.parent / link).exists()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    options = set(re.findall(r"--[a-z-]+[a-z]", capsys.readouterr().out)) - {"--help"}
    manual = "".join(doc.read_text("utf-8") for doc in DOCS)
    assert [option for option in options if option not in manual] == []
