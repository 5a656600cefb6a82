"""A YOLO data set's description. It is read as plain strings, so nothing in it is ever run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from templateleak_core.errors import InputError
from templateleak_core.formats.folders import by_folder, peek, stem, suffix
from templateleak_core.formats.text import read_text
from templateleak_core.phrases import printable
from templateleak_core.split_names import split_named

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
