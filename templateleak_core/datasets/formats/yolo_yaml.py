"""Read and write a YOLO data set's description, `data.yaml`. Nothing in it is ever run."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from templateleak_core._runtime.messages import InputError, printable
from templateleak_core.datasets.exporting.export import Export, beside
from templateleak_core.datasets.files.folders import by_folder, peek, stem, suffix, with_suffix
from templateleak_core.datasets.files.text import read_text
from templateleak_core.datasets.split_names import split_named

_USUAL_NAMES = ("data", "dataset")
_STALE_KEYS = ("path", "download", "names", "nc")


@dataclass(frozen=True)
class Description:
    file: str = ""
    names: dict[str, str] = field(default_factory=dict)
    split_paths: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a split and one of its folders or list files, as the YAML file writes them."""
    keypoints: bool = False


def description_files(root: Path, files: Sequence[str]) -> list[str]:
    """Return the YAML files that describe a data set: the likeliest one in each folder."""
    found = [
        file
        for file in with_suffix(files, ".yaml", ".yml")
        if stem(file).lower() in _USUAL_NAMES or "names:" in peek(root / file, 1 << 16)
    ]
    found.sort(key=lambda file: (stem(file).lower() not in _USUAL_NAMES, file.count("/")))
    return [group[0] for group in by_folder(found).values()]


def read(root: Path, files: Sequence[str]) -> list[Description]:
    return [_read_file(root, file) for file in description_files(root, files)]


def _read_file(root: Path, file: str) -> Description:
    content = _parse(read_text(root / file, file), file)
    if not isinstance(content, dict):
        raise InputError(f"{file}: expected the keys names, train and val.")
    names = content.get("names") or {}
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise InputError(f"{file}: names must be a list of class names, or numbers with names.")
    split_paths = [
        (split, path)
        for key, value in content.items()
        if (split := split_named(key))
        for path in (value if isinstance(value, list) else [value])
        if isinstance(path, str) and path not in ("", "null", "~")
    ]
    named = {printable(number): printable(name.strip()) for number, name in names.items()}
    named = {number: name for number, name in named.items() if name}
    return Description(file, named, split_paths, keypoints="kpt_shape" in content)


def _parse(text: str, file: str) -> object:
    """Parse every value as a string, so that a class called `no` or `1.0` keeps its name."""
    # Backslashes are only ever Windows paths here, which YAML would read as escapes.
    unescaped = "\n".join(
        line.replace("\\", "/")
        if split_named(line.partition(":")[0]) or line[:5] == "path:"
        else line
        for line in text.splitlines()
    )
    try:
        return yaml.load(unescaped, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{file}: not valid YAML at line {line}: {error.problem}.") from error
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise InputError(f"{file}: is not YAML text, or is nested too deeply.") from error


def write(
    export: Export,
    file: str,
    paths: Mapping[str, list[str]],
    names: Mapping[int, str],
    others: Mapping[str, Any],
) -> None:
    """Write the description. `paths` are relative to it, as ultralytics expects with no `path`."""
    content: dict[str, Any] = {}
    for split, entries in sorted(paths.items(), key=lambda item: item[0] != "train"):
        content["val" if split == "valid" else split] = entries[0] if len(entries) == 1 else entries
        for folder in entries:
            if suffix(folder) != ".txt":
                (export.out / beside(file, folder)).mkdir(parents=True, exist_ok=True)
    if "val" not in content and "train" in content:
        # Never the test split: training would then pick its best epoch on the test pages.
        content["val"] = copy(content["train"])  # YAML would write one list twice as an alias.
        export.warnings.append(
            "ultralytics needs a validation split, but training has too few groups of pages to "
            f"spare one, so {file} gives it the training pages. Its validation scores will be "
            "too high."
        )
    listed = [names.get(number, f"class {number}") for number in range(max(names, default=-1) + 1)]
    content |= {"nc": len(listed), "names": listed, **others}
    export.write(file, yaml.safe_dump(content, allow_unicode=True, sort_keys=False))


def other_keys(root: Path, file: str) -> dict[str, Any]:
    """Return the keys to keep: not paths, classes, or the `download` script that would be run."""
    lines = read_text(root / file, file).replace("\\", "/")
    try:
        content = yaml.safe_load(lines)
    except (yaml.YAMLError, ValueError):
        content = yaml.load(lines, yaml.BaseLoader)
    return {k: v for k, v in content.items() if k not in _STALE_KEYS and not split_named(str(k))}
