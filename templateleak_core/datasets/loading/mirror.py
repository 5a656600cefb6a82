"""Fetch a Hugging Face data set's annotations into the workspace, without its pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import pyarrow.parquet as pq

from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.files import is_hidden_or_junk, safe_relative_path
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core._runtime.workspace import home
from templateleak_core.datasets.files.archives import is_archive
from templateleak_core.datasets.files.folders import suffix, with_suffix
from templateleak_core.datasets.files.remote_parquet import RemoteParquet
from templateleak_core.datasets.files.shards import READ_ERRORS, ParquetShard, image_column
from templateleak_core.datasets.hub import MANIFEST, Repository, writing_once
from templateleak_core.datasets.hub_requests import HubError, fetch_all

_MIRRORED = (
    *(".json", ".jsonl", ".jsonl.gz", ".txt", ".xml", ".hocr", ".csv", ".tsv", ".xlsx"),
    *(".yaml", ".yml", ".names", ".labels", ".data", ".pdf", ".parquet", ".arrow"),
)


def mirror(name: str, progress: Progress) -> tuple[Path, tuple[str, ...]]:
    """Return the folder of the data set's newest version, and any warning about it.

    If the hub does not say which that is, the last version fetched is used. A folder's manifest is
    written last, so one without it is unfinished, and the next call fetches only what it lacks.
    """
    parent, title = home() / "hub" / name.replace("/", "--"), name.partition("/")[2]
    progress("Asking Hugging Face", 0.0)
    try:
        (repository,) = fetch_all(Repository.newest, [name], "Asking Hugging Face", progress)
    except HubError as error:
        if not (manifests := list(parent.glob(f"[!.]*/{title}/{MANIFEST}"))):
            raise InputError(
                f"{name}: no such file or folder. As a data set id, {error}"
            ) from error
        latest = max(manifests, key=lambda manifest: manifest.stat().st_mtime)
        return latest.parent, (
            f"{name}: the copy fetched on {date.fromtimestamp(latest.stat().st_mtime)} is used, "
            "and may be out of date. Hugging Face could not be asked for a newer one: "
            f"{error.cause}.",
        )
    folder = parent / repository.version_name / title
    if not Repository.is_complete(folder):
        _fill(repository, folder, progress)
    return folder, ()


def _fill(repository: Repository, folder: Path, progress: Progress) -> None:
    files = with_suffix(repository.files, *_MIRRORED)
    if not any(suffix(file) == ".parquet" for file in files):
        files += filter(is_archive, repository.files)
    paths = {file: safe_relative_path(file, repository.name) for file in files}
    # Hidden files are no part of a data set, and the mirror's own records have such names.
    files = [file for file in files if not any(map(is_hidden_or_junk, paths[file].parts))]
    targets = {file: folder / paths[file] for file in files}
    lacking = [file for file, target in targets.items() if not target.is_file()]

    def fetch(file: str) -> None:
        if suffix(file) == ".parquet":
            with _reading(repository, file):
                remote = RemoteParquet(repository, folder, file)
                if image_column(remote.metadata.schema.to_arrow_schema()):
                    remote.fetch_annotations()
                    return
        repository.download(file, targets[file])

    def copy_annotations(file: str) -> None:
        with writing_once(targets[file]) as partial, _reading(repository, file):
            if partial:
                with RemoteParquet(repository, folder, file).parquet() as shard:
                    schema, table = shard.schema_arrow, ParquetShard(shard).without_images()
                pq.write_table(table.replace_schema_metadata(schema.metadata), partial)

    try:
        fetch_all(fetch, lacking, "Downloading annotations", progress)
        shards = [file for file in lacking if not targets[file].is_file()]
        for done, _ in enumerate(map_threads(copy_annotations, shards), 1):
            progress("Saving annotations", done / len(shards))
    except HubError as error:
        raise InputError(f"{error} The next try goes on from what has been fetched.") from error
    folder.mkdir(parents=True, exist_ok=True)
    repository.write_manifest(folder)


@contextmanager
def _reading(repository: Repository, file: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except READ_ERRORS as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"{repository.name}/{file}: cannot be read as parquet ({cause})."
        ) from error
