"""Read pictures' headers while loading: for sizes, for a TIFF's further pages, and for damage."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from templateleak_core._runtime.messages import Progress, counted, listed, silent
from templateleak_core.datasets.files.images import frame_sizes, image_path, is_tiff
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.hub import Repository
from templateleak_core.datasets.hub_requests import fetch_all
from templateleak_core.datasets.loading.repair import RepairedFile
from templateleak_core.datasets.page_source import NOT_FETCHED, Unreadable
from templateleak_core.datasets.words.reading import MAX_PICTURES


class PictureHeaders:
    """Reads each picture's header once. Pictures are given as indices into `files`."""

    def __init__(self, root: Path, files: Sequence[str], progress: Progress) -> None:
        self._root, self._files, self._progress = root, files, progress
        self._is_mirror = Repository.mirrored_in(root) is not None
        self._sizes: dict[int, dict[int, tuple[int, int]]] = {}
        self._failures: dict[str, str] = {}

    def sizes(self, image: int, *, fetch: bool) -> dict[int, tuple[int, int]]:
        """Return the size of each page of a picture, by frame. It is empty if that is unknown."""
        if image not in self._sizes:
            if len(self._sizes) % 200 == 0:
                self._progress("Measuring images", len(self._sizes) / len(self._files))
            file = self._files[image]
            try:
                if path := self._path(file, fetch):
                    self._sizes[image] = frame_sizes(path)
                elif not self._is_mirror:
                    raise Unreadable("is a link that is broken, or leads out of the folder")
                elif fetch:
                    raise Unreadable(NOT_FETCHED)
            except Unreadable as error:
                self._sizes[image], self._failures[file] = {}, f"it {error}"
        return self._sizes.get(image, {})

    def _path(self, file: str, fetch: bool) -> Path | None:
        if not (fetch and self._is_mirror):
            return image_path(self._root, file, fetch=False)

        def report(step: str, _: float) -> None:
            self._progress(step, len(self._sizes) / len(self._files))

        progress = silent if self._progress is silent else report
        return fetch_all(partial(image_path, self._root), [file], "Measuring images", progress)[0]

    def with_all_frames(self, file: RepairedFile) -> RepairedFile:
        """Add a page for each further page of a TIFF. It has the first one's fields."""
        has_boxes, images = bool(len(file.xywh)), file.images.tolist()
        added: dict[int, list[tuple[int, tuple[int, int]]]] = {}
        for page, image in enumerate(images):
            if image < 0 or not is_tiff(self._files[image]):
                continue
            if page + 1 == len(images) or not file.frames[page + 1]:
                sizes = self.sizes(image, fetch=not has_boxes).items()
                added[page] = [pair for pair in sizes if pair[0] > file.frames[page]]
        if not any(added.values()) and not file.frames.any():
            return file
        pages = np.repeat(
            range(len(images)), [1 + len(added.get(p, ())) for p in range(len(images))]
        )
        is_first = np.diff(pages, prepend=-1) > 0
        whole, later = file.take(pages, is_first), [pair for p in added.values() for pair in p]
        whole.frames[~is_first] = [frame for frame, _ in later]
        whole.sizes[~is_first] = np.reshape([size for _, size in later], (-1, 2))
        whole.labelled[~is_first] &= not has_boxes
        # Predictions call an annotated page by its file's name, so that page keeps it.
        numbered = (whole.frames > 0) | ((np.append(whole.frames[1:], 0) > 0) & (not has_boxes))
        rows = zip(whole.names.to_pylist(), whole.frames.tolist(), numbered, strict=True)
        names = [
            f"{name}#{frame + 1}" if is_numbered else name for name, frame, is_numbered in rows
        ]
        ids = [
            i if first else None for i, first in zip(whole.ids.to_pylist(), is_first, strict=True)
        ]
        return replace(whole, names=pa.array(names, pa.string()), ids=pa.array(ids, pa.string()))

    def check(self, images: Sequence[int], findings: Findings, *, in_data_set: bool) -> None:
        """Record the pictures that do not open. Of very many, only measured ones are tried."""
        for image in images if len(images) <= MAX_PICTURES else ():
            self.sizes(image, fetch=False)
        for file, reason in self._failures.items():
            findings.retry |= reason.startswith(("it could not be fetched", "it cannot be read"))
            if is_tiff(file):  # Its first page stands for it, but it may have more.
                findings.unread[file] = None
            if in_data_set:
                findings.left_out[file] = reason
        if self._failures:
            examples = (f"{file} ({reason})" for file, reason in self._failures.items())
            count = len(self._failures)
            findings.warnings.append(
                f"{counted(count, 'picture')} could not be opened: {listed(examples, count)}."
            )
