"""Grade `check` on the public data sets, and time it against a large made-up index.

    python -m benchmarks.batches [--data FOLDER] [--pages 100000]

`templates.csv` is read only here, to grade against. Memory is measured on Linux only.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.aligned import make_scans
from benchmarks.generate import write_parquet
from benchmarks.paperwork import write_paperwork
from templateleak_core import audit, check, index, load

BATCH = 1000


def grade(folder: Path, *, private: bool = False) -> dict[str, float]:
    """Index a copy of the training split, delete that, and check the test split.

    A document is graded by its first page. One whose template has only a close relative in
    training is right either way.
    """
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder / "train", Path(scratch, "train"))
        known = index(load(copy), Path(scratch, "index"), private=private)
        shutil.rmtree(copy)
        result = check(load(folder / "test"), known)
    pages, whole = result.pages().set_index("page"), audit(load(folder), permutations=1)
    assert whole.slices is not None
    in_test = whole.dataset.page_splits == whole.dataset.splits.index("test")
    direct = pd.Series(whole.slices.direct, whole.dataset.page_table["name"])[in_test]
    truth = pd.read_csv(folder / "templates.csv", dtype=str).set_index("page")["template"]
    trained = set(truth[truth.index.isin([file.name for file in (folder / "train").iterdir()])])
    true = (
        pages.index.str.removesuffix("#1")
        .map(truth.to_dict())
        .to_series(index=pages.index)
        .dropna()
    )
    related = folder.name.startswith("ad-") & true.str.split("-").str[0].isin(
        {t.split("-")[0] for t in trained}
    )
    status, leaked = pages["status"][true.index], true.isin(trained)
    right = np.where(leaked, status == "known", (status == "new") | related)
    unseen = true[~leaked]
    count, rng = unseen.nunique(), np.random.default_rng(0)
    # Every page counts for its document's template, so a later page can be picked too.
    by_page = pages["document"].map(dict(zip(pages["document"][unseen.index], unseen, strict=True)))
    draws = [by_page.sample(count, random_state=rng).nunique() for _ in range(1000)]
    return {
        "right": right.mean(),
        "agreement": ((pages["status"] == "known") == direct[pages.index]).mean(),
        "new templates": count,
        "picked": by_page[result.pick(count)["page"]].nunique(),
        "at random": float(np.mean(draws)),
    }


def write_boxes(folder: Path, total: int) -> None:
    folder.mkdir()
    pages, _ = make_scans(total + BATCH, np.random.default_rng(0))
    for split, rows in (("train", (0, total)), ("test", (total, total + BATCH))):
        write_parquet(pages, *rows, folder / f"{split}.parquet")


def write_words(folder: Path, total: int) -> None:
    write_paperwork(folder, total + BATCH, total // 10, tested=BATCH)


def timed(step: str, folder: Path) -> None:
    """Run one step with no cache, after a small run that loads the code, and print its figures."""
    few, file = folder.parent / "few", folder.parent / "index"
    for data in (few, folder):
        test, train = sorted(data.iterdir())
        started = time.perf_counter()
        if step == "index":
            index(load(train, cache=False), f"{file}-{data.name}", cache=False)
        elif step == "check":
            found = check(load(test, cache=False), f"{file}-{data.name}", cache=False).pages()
            known = found["page"][found["status"] == "known"]
        else:
            result = audit(load(data, cache=False), cache=False)
            assert result.slices is not None
            known = result.dataset.page_table["name"][result.slices.direct]
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF)
    print(json.dumps([seconds, peak.ru_maxrss / 2**20, [] if step == "index" else known.tolist()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--kinds", default="boxes,words")
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.step:
        run_step(arguments.step[0], Path(arguments.step[1]), arguments.pages)
        return
    for name in ("ad-invoices", "ad-scans", "receipt-photos") if arguments.data else ():
        for private in (False, True):
            figures = grade(arguments.data / name, private=private)
            shown = ", ".join(f"{key} {value:.3g}" for key, value in figures.items())
            print(f"{name}{', private' * private}: {shown}", flush=True)
    for kind in filter(None, arguments.kinds.split(",")):
        with tempfile.TemporaryDirectory() as scratch:
            found = {}
            for step in (kind, "index", "audit", "check"):
                # A child's peak memory starts from its parent's, so this one does nothing large.
                command = [sys.executable, "-m", "benchmarks.batches", f"--pages={arguments.pages}"]
                output = subprocess.check_output([*command, "--step", step, f"{scratch}/large"])
                if output:
                    seconds, gigabytes, found[step] = json.loads(output)
                    print(f"{kind}, {step}: {seconds:.2f} s, {gigabytes:.2f} GB", flush=True)
            agreement = 1 - len(set(found["audit"]) ^ set(found["check"])) / BATCH
            size = Path(scratch, "index-large").stat().st_size / 2**20
            print(f"{kind}: agreement {agreement:.1%}, index {size:.0f} MB", flush=True)


def run_step(step: str, folder: Path, pages: int) -> None:
    if step in ("boxes", "words"):
        write = write_boxes if step == "boxes" else write_words
        write(folder.parent / "few", 3000)
        write(folder, pages)
    else:
        timed(step, folder)


if __name__ == "__main__":
    main()
