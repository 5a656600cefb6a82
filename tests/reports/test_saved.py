import json
import shutil

from tests.reports.reading import body


def test_saved_audits_outlive_their_data_set(graded, tmp_path, run):
    first, again = tmp_path / "first.html", tmp_path / "again.html"
    assert run("audit", graded, "--signal=layout", "--save", "strict τ", "--report", first)[0] == 0
    _, printed, _ = run(
        "audit", graded, "--signal=layout", "--tau", 0.5, "--save", "loose", "--json"
    )
    status, _, error = run("audit", graded, "--signal=layout", "--save", " loose ")
    assert (status, "already saved as loose" in error) == (2, True)
    shutil.rmtree(graded)

    run("saved", "strict τ", "--report", again)
    assert body(again) == body(first)
    run("saved", "strict τ", "--report", again, "--private")
    assert ".png" in body(first)
    assert ".png" not in body(again)
    rows = [" ".join(line.split()) for line in run("saved", "strict τ", "loose")[1].splitlines()]
    assert "Overlap pages 3 of 21 7 of 21" in rows
    assert json.loads(run("saved", "loose", "--json")[1])["audits"][0]["audit"] == json.loads(
        printed
    )

    assert run("saved", "loose", "--remove")[0] == 0
    assert "No audit is saved as loose. Saved audits: strict τ." in run("saved", "loose")[2]
