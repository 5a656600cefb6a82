"""Read predicted titles in FinTOC's form, a file for each PDF, and find their pages."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from templateleak_core._runtime.messages import InputError, counted, listed, printable
from templateleak_core.datasets.files.folders import peek
from templateleak_core.datasets.formats import fintoc
from templateleak_core.scoring.extraction.schema import TITLE, TITLES, EntityTruth
from templateleak_core.scoring.predictions.raw import PageExtraction, RawExtractions, RawTitles

KIND = "FinTOC lists"
_EMPTY = re.compile(r"\s*\[\s*\]\s*")


def title_lists(files: Sequence[Path]) -> list[Path]:
    """Pick the files that list titles, and if there are any, the empty lists beside them."""
    candidates = [file for file in files if file.suffix.lower() == ".json"]
    found = {f for f in candidates if fintoc.has_fintoc_suffix(f.name) or fintoc.holds_titles(f)}
    return [f for f in candidates if f in found or _EMPTY.fullmatch(peek(f))] if found else []


def read_lists(files: Sequence[Path], source: str) -> RawTitles:
    """Read one model's lists. A file that cannot be read is left out with a warning."""
    lists, problems = {}, []
    top = Path(os.path.commonpath([file.absolute().parent for file in files]))
    for file in files:
        name = file.absolute().relative_to(top)
        try:
            titles = fintoc.read_titles(file, printable(name.as_posix()))
            lists[name.with_name(fintoc.pdf_name(file.name)).as_posix()] = titles
        except InputError as error:
            problems.append(str(error))
    if not lists:
        raise InputError(problems[0])
    warnings = [f"{counted(len(problems), 'file')} left out. {listed(problems)}"]
    return RawTitles(source, KIND, [], [], lists, warnings=warnings * bool(problems))


def titles_by_page(raw: RawTitles, truth: EntityTruth) -> RawExtractions:
    """Cover every page of each PDF that has a list. A title beyond them goes to the nearest."""
    dataset, named = truth.dataset, defaultdict(list)
    if truth.schema.kind != TITLES:
        raise InputError(f"{raw.source}: lists titles, but the data set has no true ones.")
    scored = set(dataset.page_files[truth.pages].tolist())
    for index, name in enumerate(dataset.files):
        named[fintoc.name_key(name)].append(index)
    found, others = defaultdict[int, list[str | float]](list), []
    for path, titles in raw.lists.items():
        fits = {
            (fintoc.shared_folders(path, dataset.files[k])[1], k in scored): k
            for k in named[fintoc.name_key(path)]
        }
        if not fits or (file := fits[max(fits)]) not in scored:
            others.append(printable(path))
            continue
        start, end = dataset.file_starts[file : file + 2].tolist()
        found |= {page: found[page] for page in range(start, end)}
        for title in titles:
            found[min(max(start + title.page - 1, start), end - 1)].append(title.text)
    names = listed(others)
    if not found:
        raise InputError(f"{raw.source}: has no list for a {truth.split} PDF, only for {names}.")
    pages = np.intersect1d(list(found), truth.pages).tolist()
    warning = f"Left out {counted(len(others), 'list')} for PDFs not in {truth.split}: {names}."
    return RawExtractions(
        raw.source,
        KIND,
        dataset.page_table["id"].iloc[pages].tolist(),
        [None] * len(pages),
        [PageExtraction(raw.source, fields={TITLE: found[page]}) for page in pages],
        warnings=[*raw.warnings, *[warning] * bool(others)],
    )
