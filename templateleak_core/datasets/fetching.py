"""Fetch many pages' pictures from Hugging Face, before worker processes open them.

A worker could fetch them itself, but it would be taken for hung while it waited out the hub's rate
limit, and on a cluster it has no token.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from templateleak_core._runtime.messages import InputError, Progress, counted
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import image_path
from templateleak_core.datasets.hub import Repository
from templateleak_core.datasets.hub_requests import fetch_all
from templateleak_core.datasets.page_source import PageSource


def fetch_pictures(pages: Sequence[PageSource], progress: Progress) -> set[PageSource]:
    """Fetch the pictures that a mirror lacks, and return the pages for which that failed."""
    if not pages or not (repository := Repository.mirrored_in(pages[0].root)):
        return set()
    by_file = defaultdict[str, list[PageSource]](list)
    for page in pages:
        if (page.image and not page.is_pdf) or suffix(page.file) == ".parquet":
            by_file[page.image or page.file].append(page)
    fetch, files = partial(_fetch_file, repository), list(by_file.values())
    return set().union(*fetch_all(fetch, files, "Downloading pictures", progress))


def require_pictures(pages: Sequence[PageSource], progress: Progress) -> None:
    """Fetch as `fetch_pictures` does, but raise an error for a picture that the hub does have.

    A model's job that went on without it would finish, and score those pages as empty.
    """
    failed = fetch_pictures(pages, progress)
    if failed and (repository := Repository.mirrored_in(pages[0].root)):
        files = set(repository.files)
        if count := sum((page.image or page.file) in files for page in failed):
            raise InputError(
                f"{repository.name}: {counted(count, 'picture')} could not be fetched from Hugging "
                "Face. The next try goes on from what has been fetched."
            )


def _fetch_file(repository: Repository, pages: list[PageSource]) -> list[PageSource]:
    """Fetch the pictures of pages that share one image file or shard. Return those that failed."""
    from templateleak_core.datasets.files.remote_parquet import RemoteParquet
    from templateleak_core.datasets.files.shards import READ_ERRORS

    first = pages[0]
    if first.image:
        on_hub = first.image_root == first.root
        return pages if on_hub and not image_path(first.root, first.image) else []
    try:
        shard = RemoteParquet(repository, first.root, first.file)
    except InputError:
        return pages
    except READ_ERRORS:
        return []  # Opening the pictures reports the damage.
    failed = shard.fetch_rows([page.position for page in pages])
    return [page for page in pages if page.position in failed]
