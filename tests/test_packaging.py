import subprocess
import sys
import tomllib

from playwright.sync_api import expect

from tests.builders import form, write_coco
from tests.conftest import REPOSITORY
from tests.ui.dashboard.driver import chromium, new_tab, server, settle

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]


def test_requirements_txt_is_the_project_with_every_extra():
    lines = (REPOSITORY / "requirements.txt").read_text().splitlines()
    extras = [item for extra in PROJECT["optional-dependencies"].values() for item in extra]
    listed = sorted(line for line in lines if line and not line.startswith("#"))
    assert listed == sorted([*PROJECT["dependencies"], *extras, "-e ."])


def test_a_wheel_installs_one_package_that_serves_the_dashboard(tmp_path, home, monkeypatch):
    def python(*words):
        subprocess.run([sys.executable, "-m", *map(str, words)], check=True, capture_output=True)

    site = tmp_path / "site"
    python("build", "--no-isolation", "--outdir", tmp_path, REPOSITORY)
    python("pip", "install", "--no-deps", "--no-index", "--target", site, *tmp_path.glob("*.whl"))
    installed = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert installed == {"bin", "templateleak_core"}

    monkeypatch.setenv("PYTHONPATH", str(site))
    write_coco(tmp_path / "forms", train={"a": form(1)}, test={"b": form(1)})
    command = [site / "bin" / "templateleak"]
    with server(home, "forms", command=command, cwd=tmp_path) as url, chromium() as browser:
        tab = new_tab(browser)
        tab.goto(url)
        expect(tab.locator(".tl-lead")).to_contain_text("1 of 1 test page")
        settle(tab)
        expect(tab.locator("button.card")).to_have_count(1)
    assert list(site.rglob("*.nbi")), "the server did not run the installed copy"
