"""Score the title detector on families that it has not seen and on prospectuses, and time it.

    python -m benchmarks.titles FOLDER [families] [prospectuses] [speed]

FOLDER has a folder in FinTOC's layout for each language, a manifest.csv of `file,lang,family`, and
in `unlabelled/` the prospectuses of prospectus_titles.csv. Those labels are boxes that a model drew
on the rendered pages; their text is read here with pdfplumber. The memory figures need Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import pdfplumber
import pypdfium2 as pdfium
from pdfplumber.utils.text import extract_text

from templateleak_core import load
from templateleak_core._runtime.messages import silent
from templateleak_core.datasets.dataset import Title
from templateleak_core.titles.detector import find_titles
from templateleak_core.titles.examples import generated_examples, labelled_pdfs, read_examples
from templateleak_core.titles.fitting import cross_validate, folds_of
from templateleak_core.titles.groups import PRESETS
from templateleak_core.titles.model import default_model
from templateleak_core.titles.scores import Counts, Tally, match_titles

_LABELS = Path(__file__).with_name("prospectus_titles.csv")


def families(folder: Path) -> None:
    """Score each preset on every family of documents, with that family left out of training."""
    dataset, manifest = load(folder), pd.read_csv(folder / "manifest.csv")
    examples, _ = read_examples(dataset.root, labelled_pdfs(dataset), silent)
    paths = [Path(dataset.files[file]) for file in examples]
    rows = manifest.set_index(["lang", "file"]).loc[[(path.parts[0], path.name) for path in paths]]
    rows = rows.reset_index().assign(example=list(examples))
    folds = folds_of(dict(zip(examples, rows["family"], strict=True)), len(examples), 0)
    print(f"{sum(len(example.unmapped) for example in examples.values())} titles unmapped")
    for name, recipe in PRESETS.items():
        extra = generated_examples(recipe.generated, silent)
        tallies = cross_validate(examples, folds, recipe.groups, extra, silent)
        for key, group in (*rows.groupby(["lang", "family"]), *rows.groupby("lang")):
            total = sum((tallies[file] for file in group["example"]), Tally()).to_dict()
            print(name, key, len(group), *(f"{k} {v:.4g}" for k, v in total.items()), flush=True)


def labelled_titles(path: Path) -> list[Title]:
    labels = pd.read_csv(_LABELS).query("file == @path.name")
    titles = []
    with pdfplumber.open(path) as document:
        for _, page, left, top, right, bottom in labels.itertuples(index=False):
            chars = [
                char
                for char in document.pages[page - 1].chars
                if left <= (char["x0"] + char["x1"]) / 2 <= right
                and top <= (char["top"] + char["bottom"]) / 2 <= bottom
            ]
            titles.append(Title(" ".join(extract_text(chars).split()), page))
    return titles


def prospectuses(folder: Path) -> None:
    """Score the default model on the real prospectuses: by file, and by odd and even pages."""
    totals: dict[str, Counts] = {}
    for path in sorted((folder / "unlabelled").glob("*.pdf")):
        found, true = find_titles(path, default_model()), labelled_titles(path)
        for name, parities in ((path.name, (0, 1)), ("odd", (1,)), ("even", (0,)), ("all", (0, 1))):
            a, b = ([t for t in side if t.page % 2 in parities] for side in (found, true))
            totals[name] = totals.get(name, Counts()) + Counts(
                len(match_titles(a, b)), len(a), len(b)
            )
    for name, n in totals.items():
        print(f"{name}: F1 {n.f1:.3f}, P {n.precision:.3f}, R {n.recall:.3f} of {n.true}")


def speed(folder: Path) -> None:
    """Time the detector on every PDF, and the command on the longest and on ten copies of it."""
    paths, pages, start = sorted(folder.rglob("*.pdf")), {}, time.perf_counter()
    for path in paths:
        find_titles(path, default_model())
        with pdfium.PdfDocument(path) as document:
            pages[path] = len(document)
    rate = sum(pages.values()) / (time.perf_counter() - start)
    print(f"{sum(pages.values()):,} pages in one process: {rate:.0f} a second")
    longest = max(pages, key=pages.__getitem__)
    for copies in (1, 10):
        with tempfile.NamedTemporaryFile(suffix=".pdf") as file:
            with pdfium.PdfDocument.new() as joined, pdfium.PdfDocument(longest) as source:
                for _ in range(copies):
                    joined.import_pages(source)
                joined.save(file.name)
            command = [sys.executable, "-m", "templateleak_core", "titles", file.name]
            start, count = time.perf_counter(), copies * pages[longest]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                peak = 0
                while process.poll() is None:
                    peak = max(peak, _peak_kilobytes(process.pid))
                    time.sleep(0.05)
            rate = count / (time.perf_counter() - start)
            print(f"{count:,} pages by the command: {rate:.0f} a second, {peak / 1024:.0f} MB")


def _peak_kilobytes(process: int) -> int:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)


def main() -> None:
    parts = {part.__name__: part for part in (families, prospectuses, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TEMPLATELEAK_HOME"] = scratch
        for name in arguments.parts:
            parts[name](arguments.folder)


if __name__ == "__main__":
    main()
