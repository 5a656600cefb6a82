"""Slow work: asking before costly settings, and using a Dask cluster."""

import sys

from playwright.sync_api import expect

from tests._runtime.pool.dask_cluster import dask_cluster
from tests.datasets.formats.writers import write_pdfs
from tests.ui.dashboard.driver import go_to, lead, load_path, server, settle, visit


def test_a_costly_setting_is_asked_about_first_and_the_default_never(tab, home, graded):
    slow = (
        "from dataclasses import replace\n"
        "from templateleak_core.similarity.signals.registry import SIGNALS\n"
        "SIGNALS['layout'] = replace(SIGNALS['layout'], "
        "estimate_seconds=lambda d, g, f: 90 * (g.bins < 9))\n"
        "SIGNALS['combined'] = replace(SIGNALS['combined'], estimate_seconds=lambda *_: 900)\n"
        "import templateleak_core.__main__"
    )
    with server(home, graded, command=(sys.executable, "-c", slow)) as url:
        visit(tab, f"{url}/overview")
        lead(tab).to_contain_text("of 21 test pages")
        visit(tab, f"{url}/tune?bins=8")
        lead(tab).to_contain_text("will take roughly")
        tab.get_by_role("button", name="Use B = 32").click()
        lead(tab).to_contain_text("B = 32: 3 of 21")


def test_the_load_screen_sets_a_cluster(tab, url, tmp_path):
    def use(address):
        tab.get_by_role("textbox", name="Scheduler").fill(address)
        # A click could miss the button, which moves while the panel opens.
        tab.get_by_role("button", name="Use this scheduler").press("Enter")

    write_pdfs(tmp_path / "set")
    visit(tab, f"{url}/load")
    tab.get_by_text("Use a Dask cluster").click()
    use("nothing://")
    expect(tab.locator(".tl-error")).to_contain_text("no Dask scheduler answers")
    with dask_cluster(tmp_path, 1) as (address, _, _):
        use(address)
        expect(tab.get_by_text(f"run through {address}")).to_be_visible()
        settle(tab)
        load_path(tab, tmp_path / "set")
        tab.get_by_role("button", name="Switch to layout").click()
        lead(tab).to_contain_text("2 of 4 annotated test pages")
        assert "tcp" not in tab.url
    go_to(tab, "Permutation test")
