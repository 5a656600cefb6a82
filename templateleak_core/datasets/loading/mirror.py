"""Fetch a Hugging Face data set's annotations into the workspace, without its pictures."""

from pathlib import Path

import pyarrow.parquet as pq

from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.files import build_once, safe_relative_path
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core._runtime.workspace import home
from templateleak_core.datasets.files.archives import is_archive
from templateleak_core.datasets.files.folders import suffix, with_suffix
from templateleak_core.datasets.files.shards import READ_ERRORS, ParquetShard
from templateleak_core.datasets.hub import Repository

_MIRRORED = (
    *(".json", ".jsonl", ".jsonl.gz", ".txt", ".xml", ".hocr", ".csv", ".tsv", ".xlsx"),
    *(".yaml", ".yml", ".names", ".labels", ".data", ".pdf", ".parquet", ".arrow"),
)


def mirror(name: str, progress: Progress) -> Path:
    """Return the folder of the data set's newest version, or offline of the last one fetched."""
    parent, title = home() / "hub" / name.replace("/", "--"), name.partition("/")[2]
    progress("Asking Hugging Face", 0.0)
    try:
        repository = Repository.newest(name)
    except InputError as error:
        if earlier := sorted(parent.glob("[!.]*"), key=lambda folder: folder.stat().st_mtime):
            return earlier[-1] / title
        raise InputError(f"{name}: no such file or folder. As a data set id, {error}") from error
    files = with_suffix(repository.files, *_MIRRORED)
    if not any(suffix(file) == ".parquet" for file in files):
        files += filter(is_archive, repository.files)

    def fill(draft: Path) -> None:
        (folder := draft / title).mkdir()
        fetched = map_threads(
            lambda file: _fetch(repository, file, folder / safe_relative_path(file, name)), files
        )
        for done, _ in enumerate(fetched, 1):
            progress("Downloading annotations", done / len(files))
        repository.write_manifest(folder)

    return build_once(parent / repository.version_name, fill) / title


def _fetch(repository: Repository, file: str, target: Path) -> None:
    if suffix(file) != ".parquet":
        repository.download(file, target)
        return
    try:
        with pq.ParquetFile(repository.open(file), pre_buffer=True) as shard:
            # A picture's bytes are fetched only when its page is shown.
            schema, table = shard.schema_arrow, ParquetShard(shard).without_images()
    except InputError:
        raise
    except READ_ERRORS as error:
        raise InputError(f"{repository.name}/{file}: cannot be read as parquet.") from error
    target.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table.replace_schema_metadata(schema.metadata), target)
