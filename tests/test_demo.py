import pandas as pd

from templateleak_core import audit
from templateleak_core.demo.folder import ensure_demo


def test_the_audit_recovers_the_planted_templates_and_leak(demo, demo_folder):
    result = audit(demo)
    pages = result.pages().merge(pd.read_csv(demo_folder / "templates.csv"), "left", "page")

    def groups(column):
        return {frozenset(rows["page"]) for _, rows in pages.groupby(column)}

    assert groups("cluster") == groups("template")
    trained = pages.loc[pages["split"] == "train", "template"].dropna()
    planted = (pages["split"] == "test") & pages["template"].isin(trained)
    assert (pages["slice"] == "overlap").tolist() == planted.tolist()
    assert result.verdict == "pending"
    assert demo.warnings == result.warnings == ()


def test_it_has_revisions_near_misses_and_empty_pages(demo):
    test = audit(demo).pages().query("split == 'test'")
    assert len(demo) > 300
    assert test["similarity"].between(0.8, 0.99).sum() > 10
    assert test["similarity"].between(0.5, 0.79).sum() > 10
    assert (test["slice"] == "empty").sum() > 10


def test_it_is_the_same_each_time(demo_folder):
    def files(folder):
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    assert files(ensure_demo()) == files(demo_folder)
