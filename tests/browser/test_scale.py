from playwright.sync_api import expect

from tests.auditing.test_cost import write_crowded
from tests.browser.driver import go_to, lead, load_path, settle, visit
from tests.execution.dask_cluster import dask_cluster
from tests.formats.writers import write_pdfs


def test_a_costly_setting_is_asked_about_first(tab, url, tmp_path):
    visit(tab, f"{url}/permutation?data={write_crowded(tmp_path)}&signal=aligned")
    lead(tab).to_contain_text("will take roughly")
    tab.get_by_role("button", name="Use the layout signal").click()
    lead(tab).to_contain_text("The overlap is 100%")


def test_the_load_screen_sets_a_cluster(tab, url, tmp_path):
    def use(address):
        tab.get_by_role("textbox", name="Scheduler").fill(address)
        tab.get_by_role("button", name="Use it").click()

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
        lead(tab).to_contain_text("2 of 4 annotated test pages")
        assert "tcp" not in tab.url
    go_to(tab, "Permutation test")
