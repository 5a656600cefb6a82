"""Find the predictions at a path, and recognise their format."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from templateleak_core.errors import InputError
from templateleak_core.formats.folders import peek
from templateleak_core.metric import F1, MAP, Metric
from templateleak_core.paths import existing_path, walk
from templateleak_core.phrases import listed, printable
from templateleak_core.predictions.extracted import extraction_files, read_extractions
from templateleak_core.predictions.raw import Raw
from templateleak_core.predictions.results_json import read_results
from templateleak_core.predictions.title_lists import read_lists, title_lists
from templateleak_core.predictions.yolo_text import CLASS_LIST, read_folder
from templateleak_core.progress import Progress, silent

_JSON = (".json", ".json.gz")
_SAMPLED = 50
_NOTES = ("readme", "license", "licence", "notes")
_GENERIC_NAMES = ("predictions", "labels", "results")


def prediction_files(path: str | os.PathLike[str]) -> list[Path]:
    """The files that this path stands for."""
    given = existing_path(path)
    if not given.is_dir():
        return [given]
    files = [given / file for file in sorted(walk(given))]
    if not _holds_detections(files) and (extracted := extraction_files(files)):
        return extracted
    texts = [f for f in files if f.suffix.lower() == ".txt" and f.stem.lower() not in _NOTES]
    pages = [file for file in texts if file.name.lower() != CLASS_LIST]
    results = [file for file in files if file.name.lower().endswith(_JSON)]
    if pages:
        return texts
    if len(results) == 1:
        return results
    if results:
        names = listed((file.name for file in results), len(results))
        raise InputError(f"{path}: holds several JSON files ({names}). Name the one to score.")
    raise InputError(f"{path}: holds neither YOLO .txt files nor JSON files of results.")


def metric_of(files: Sequence[Path]) -> Metric:
    """Going by what `prediction_files` gave."""
    return F1 if extraction_files(files[:_SAMPLED]) else MAP


def _holds_detections(files: Sequence[Path]) -> bool:
    """Spares a look into every one of a large folder's YOLO files."""
    sample = [
        peek(f).split()[:1] for f in files[:: len(files) // _SAMPLED + 1] if f.suffix == ".txt"
    ]
    filled = [words for words in sample if words]
    return bool(filled) and all(words[0].isdecimal() for words in filled)


def read_predictions(
    path: str | os.PathLike[str], metric: Metric, progress: Progress = silent
) -> Raw:
    files, name = prediction_files(path), printable(os.fspath(path))
    if metric is F1 and title_lists(files):
        return read_lists(files, name)
    if metric is F1:
        return read_extractions(files, name, progress)
    if files[0].suffix.lower() == ".txt":
        return read_folder(files, name, progress)
    progress("Reading predictions", 0.0)
    return read_results(files[0], name)


def model_names(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """A different name for each: the file's own, with its folder's where that is needed."""
    files = [Path(path).absolute() for path in paths]
    stems = [
        file.name if file.is_dir() else Path(file.name.removesuffix(".gz")).stem for file in files
    ]
    counts = Counter(stems)
    names: list[str] = []
    for file, stem in zip(files, stems, strict=True):
        unclear = counts[stem] > 1 or (stem in _GENERIC_NAMES and len(files) > 1)
        names.append(unused(printable(f"{file.parent.name}/{stem}" if unclear else stem), names))
    return names


def unused(name: str, taken: Sequence[str]) -> str:
    """This name, or else the first of `name (2)`, `name (3)`… that is free."""
    options = (name, *(f"{name} ({number})" for number in range(2, len(taken) + 2)))
    return next(option for option in options if option not in taken)
