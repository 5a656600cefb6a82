"""A YOLO data set's description. It is read as plain strings, so nothing in it is ever run."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import printable
from templateleak_core.datasets.exporting.export import Export, beside
from templateleak_core.datasets.files.folders import by_folder, peek, stem, suffix
from templateleak_core.datasets.files.text import read_text
from templateleak_core.datasets.split_names import split_named

_USUAL_NAMES = ("data", "dataset")


@dataclass(frozen=True)
class Description:
    file: str = ""
    names: dict[str, str] = field(default_factory=dict)
    places: list[tuple[str, str]] = field(default_factory=list)
    """Each split with a folder or a list file, as written."""
    keypoints: bool = False


def descriptions(root: Path, files: Sequence[str]) -> list[str]:
    """The YAML files that describe a data set, the likeliest of each folder."""
    found = [
        file
        for file in files
        if suffix(file) in (".yaml", ".yml")
        and (stem(file).lower() in _USUAL_NAMES or "names:" in peek(root / file, 1 << 16))
    ]
    found.sort(key=lambda file: (stem(file).lower() not in _USUAL_NAMES, file.count("/")))
    return [group[0] for group in by_folder(found).values()]


def read_description(root: Path, file: str) -> Description:
    content = _parse(read_text(root / file, file), file)
    if not isinstance(content, dict):
        raise InputError(f"{file}: expected the keys names, train and val.")
    names = content.get("names") or {}
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise InputError(f"{file}: names must be a list of class names, or numbers with names.")
    places = [
        (split, place)
        for key, value in content.items()
        if (split := split_named(key))
        for place in (value if isinstance(value, list) else [value])
        if isinstance(place, str) and place not in ("", "null", "~")
    ]
    named = {printable(number): printable(name.strip()) for number, name in names.items()}
    return Description(file, {k: v for k, v in named.items() if v}, places, "kpt_shape" in content)


def _parse(text: str, file: str) -> object:
    import yaml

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


_STALE_KEYS = ("path", "download", "names", "nc")


def write_description(
    export: Export,
    file: str,
    paths: Mapping[str, Sequence[str]],
    names: Mapping[int, str],
    others: Mapping[str, Any],
) -> None:
    """Paths are relative to the file, which is how ultralytics reads them without a `path`."""
    content: dict[str, Any] = {}
    for split, own in sorted(paths.items(), key=lambda item: item[0] != "train"):
        content["val" if split == "valid" else split] = own[0] if len(own) == 1 else list(own)
        for folder in own:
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
    """All but those about paths and classes. `download` is a script that ultralytics would run."""
    lines = read_text(root / file, file).replace("\\", "/")
    try:
        content = yaml.safe_load(lines)
    except (yaml.YAMLError, ValueError):
        content = yaml.load(lines, yaml.BaseLoader)
    return {k: v for k, v in content.items() if k not in _STALE_KEYS and not split_named(str(k))}
