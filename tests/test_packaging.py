import re
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from playwright.sync_api import expect

from tests.builders import form, write_coco
from tests.conftest import REPOSITORY
from tests.ui.dashboard.driver import chromium, new_tab, server, settle

PYPROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
PROJECT, DEVELOPMENT = PYPROJECT["project"], PYPROJECT["dependency-groups"]["dev"]
EXTRAS = [item for extra in PROJECT["optional-dependencies"].values() for item in extra]


def test_requirements_txt_is_the_project_with_every_extra():
    lines = (REPOSITORY / "requirements.txt").read_text().splitlines()
    listed = sorted(line for line in lines if line and not line.startswith("#"))
    assert listed == sorted([*PROJECT["dependencies"], *EXTRAS, "-e ."])


def test_the_lock_file_pins_a_version_that_fits_each_requirement():
    pins = re.findall(r"(?m)^([\w.-]+)==(\S+)", (REPOSITORY / "requirements.lock").read_text())
    for requirement in map(Requirement, [*PROJECT["dependencies"], *EXTRAS, *DEVELOPMENT]):
        assert dict(pins)[canonicalize_name(requirement.name)] in requirement.specifier


@pytest.mark.slow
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
