"""What Hugging Face's `save_to_disk` writes: each split's Arrow shards, with their `state.json`."""

import json
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from templateleak_core._runtime.cache import key
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export, SplitPaths, beside
from templateleak_core.datasets.files.folders import with_suffix
from templateleak_core.datasets.files.text import (
    PAGE_FILE_BYTES,
    as_list,
    as_object,
    as_text,
    read_json,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading
from templateleak_core.datasets.formats.parquet import write_shards
from templateleak_core.datasets.formats.records import stale_cards
from templateleak_core.datasets.formats.shard_rows import read_shards, select_shards

_STATE, _INFO, _SPLITS = "state.json", "dataset_info.json", "dataset_dict.json"
_NEW_STATE: dict[str, Any] = {
    "_format_columns": None,
    "_format_kwargs": {},
    "_format_type": None,
    "_output_all_columns": False,
}
_STALE_INFO = ("splits", "dataset_size", "download_size", "download_checksums", "size_in_bytes")


def select(root: Path, files: Sequence[str]) -> list[str]:
    shards = select_shards(root, shards_among(files))
    return shards + descriptions_among(files) if shards else []


def shards_among(files: Sequence[str]) -> list[str]:
    # `map` and `shuffle` leave their results beside the shards, as cache-….arrow.
    arrows = with_suffix(files, ".arrow")
    return [file for file in arrows if not posixpath.basename(file).startswith("cache-")]


def descriptions_among(files: Sequence[str]) -> list[str]:
    return [f for f in files if posixpath.basename(f).lower() in (_STATE, _INFO, _SPLITS)]


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    shards = with_suffix(files, ".arrow")
    folders = set(map(posixpath.dirname, shards))
    for file in files:
        if posixpath.basename(file).lower() == _SPLITS:
            for name in filter(None, map(as_text, as_list(_description(root, file).get("splits")))):
                if not os.path.isdir(root / (folder := beside(file, name))):
                    findings.unread[folder] = None
                    findings.warnings.append(f"{file}: lists the split {name}, which is missing.")
        elif posixpath.basename(file).lower() == _STATE and posixpath.dirname(file) not in folders:
            findings.reject(file, "the shards that it lists are missing")
            findings.warnings.append(f"{file}: the shards that it lists are missing.")
        elif posixpath.basename(file).lower() == _STATE:
            # Saving again with fewer shards leaves the old ones, which `load_from_disk` ignores.
            entries = map(as_object, as_list(_description(root, file).get("_data_files")))
            current = {beside(file, as_text(entry.get("filename")) or "") for entry in entries}
            own = [s for s in shards if posixpath.dirname(s) == posixpath.dirname(file)]
            if current & set(own):
                findings.left_out |= dict.fromkeys(set(own) - current, f"{file} does not list it")
    return read_shards(
        root, [shard for shard in shards if shard not in findings.left_out], findings
    )


def write(export: Export) -> None:
    """Write a `DatasetDict`, whether or not the source was one."""
    root, paths = export.dataset.root, SplitPaths(export.dataset, (), valid="validation")

    def move(file: str, split: str) -> str:
        if paths.in_split_folder(file):
            return paths.page_file(file, split)
        in_dict = (root / file).parent.with_name(_SPLITS).is_file() and "/" in file
        parent = posixpath.dirname(file).rpartition("/")[0] if in_dict else posixpath.dirname(file)
        return posixpath.join(parent, paths.word(split), posixpath.basename(file))

    by_folder = defaultdict[str, dict[str, str]](dict)
    for (source, _), path in write_shards(export, move, pa.ipc.new_stream).items():
        by_folder[posixpath.dirname(path)][posixpath.basename(path)] = source
    by_parent = defaultdict(list)
    for folder, shards in by_folder.items():
        parent, name = posixpath.split(folder)
        by_parent[parent].append(name)
        state, info = (_description(root, beside(min(shards.values()), f)) for f in (_STATE, _INFO))
        # `datasets` caches its results by the fingerprint, so other rows need another.
        fingerprint = key(export.dataset.fingerprint, export.splits, folder)[:16]
        state |= {"_data_files": [{"filename": shard} for shard in sorted(shards)]}
        state |= {"_fingerprint": fingerprint, "_split": name}
        export.write(f"{folder}/{_STATE}", json.dumps(_NEW_STATE | state, indent=2))
        kept = {key: value for key, value in info.items() if key not in _STALE_INFO}
        export.write(f"{folder}/{_INFO}", json.dumps(kept, indent=2))
    for parent, names in by_parent.items():
        export.write(posixpath.join(parent, _SPLITS), json.dumps({"splits": names}))
    copy_files(export, written=export.sources, stale=stale_cards(export))


def _description(root: Path, file: str) -> dict[str, Any]:
    """Read a JSON file beside the shards. The pages do not depend on it, so damage is no error."""
    with suppress(InputError):
        return as_object(read_json(root / file, file, PAGE_FILE_BYTES))
    return {}


FORMAT = Format("arrow", "Hugging Face's save_to_disk", select, read, write)
