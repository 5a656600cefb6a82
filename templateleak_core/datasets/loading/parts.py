"""Read a data set one format after another: annotations first, then bare PDFs and pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from templateleak_core._runtime.messages import InputError, Progress, counted, listed
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.findings import REPEATED, Findings
from templateleak_core.datasets.formats import image_folder, ocr_output, pdf
from templateleak_core.datasets.formats.base import Format
from templateleak_core.datasets.formats.builder import cause_in
from templateleak_core.datasets.loading.discovery import DatasetSource
from templateleak_core.datasets.loading.image_index import ImageIndex
from templateleak_core.datasets.loading.loose_files import LooseFiles
from templateleak_core.datasets.loading.ocr_files import attach_ocr, pages_of_their_own
from templateleak_core.datasets.loading.picture_headers import PictureHeaders
from templateleak_core.datasets.loading.repair import RepairedFile, repair
from templateleak_core.datasets.loading.repeats import without_repeats
from templateleak_core.datasets.loading.sizes import resolve_sizes
from templateleak_core.datasets.split_names import split_of_folders, split_of_path


@dataclass(frozen=True)
class ReadPart:
    """What one format made of the files that it was given."""

    format: Format
    sources: tuple[str, ...]
    files: list[RepairedFile]


class PartReader:
    """Reads every part of one data set. `index` has the pictures that its pages may have."""

    def __init__(
        self, source: DatasetSource, index: ImageIndex, cache: bool, progress: Progress
    ) -> None:
        self.source, self.index, self._cache, self._progress = source, index, cache, progress
        self.findings = Findings()
        self.headers = PictureHeaders(index.root, index.files, progress)
        self.parts: list[ReadPart] = []
        self.loose = LooseFiles(source, index, self.findings)

    @property
    def files(self) -> list[RepairedFile]:
        return [file for part in self.parts for file in part.files]

    def read_all(self, *, has_splits_file: bool) -> None:
        source, findings = self.source, self.findings
        for format, files in source.annotations:
            if self.files:
                self._add_further_annotations(format, files)
            else:
                self.parts.append(self._read(format, files, findings))
        annotated = self.files
        pdfs, pictures = self.loose.candidates(annotated, has_splits_file)
        kinds = [(pdf.FORMAT, pdfs), (image_folder.FORMAT, pictures)]
        # Where one kind was drawn from the other, the first is read. That is the one with splits.
        if any(map(split_of_folders, pictures)) and not any(map(split_of_path, pdfs)):
            kinds.reverse()
        for format, candidates in kinds:
            self._add_bare(format, self.loose.pages_among(candidates, annotated, self.files))
        unmatched = attach_ocr(
            source.root, source.ocr_files, self.files, self.index.files, findings
        )
        self._add_bare(ocr_output.FORMAT, pages_of_their_own(unmatched, self.files, findings))
        if any(len(file.names) for file in annotated):
            for file in self.files[len(annotated) :]:
                file.labelled[:] = False
        self.parts = [part for part in self.parts if any(len(file.names) for file in part.files)]

    def _add_bare(self, format: Format, files: Sequence[str]) -> None:
        if files:
            self.parts.append(self._read(format, tuple(files), self.findings))

    def _add_further_annotations(self, format: Format, files: tuple[str, ...]) -> None:
        """Add a second format's pages, unless an earlier one has them already."""
        findings, own = self.findings, [file for file in files if not is_image(file)]
        trial = replace(findings, warnings=[], left_out={}, unread={})
        try:
            part = self._read(format, files, trial)
        except InputError as error:
            findings.warnings.append(f"{error} So {listed(own)} is left out.")
            for file in own:
                findings.left_out[file] = cause_in(error, file)
                if split_of_path(file):
                    findings.unread[file] = None
            return
        kept, repeats = without_repeats(part.files, self.files, self.index)
        self.loose.repeated |= {int(image) for file in part.files for image in file.images}
        if repeats and not any(len(file.names) for file in kept):
            findings.left_out |= dict.fromkeys(own, REPEATED)
            return
        if repeats:
            trial.warnings.append(
                f"{counted(len(repeats), 'page')} in {format.title} left out, being already read "
                f"from another format: {listed(repeats)}."
            )
        vars(findings).update(
            vars(trial),
            warnings=findings.warnings + trial.warnings,
            left_out=findings.left_out | trial.left_out,
            unread=findings.unread | trial.unread,
        )
        self.parts.append(replace(part, files=kept))

    def _read(self, format: Format, files: tuple[str, ...], findings: Findings) -> ReadPart:
        step, readings = f"Reading {counted(len(files), 'file')}", []
        self._progress(step, 0.0)
        read = (format.read_cached if self._cache else None) or format.read
        for reading in read(self.source.root, files, findings):
            readings.append(reading)
            self._progress(step, min(len(readings) / len(files), 1))
        images = self.index.match_pages(readings, findings)
        resolve_sizes(readings, images, self.headers, findings)
        # Popping frees each reading's memory as soon as it is repaired.
        readings.reverse()
        repaired = (repair(readings.pop(), page_images, findings) for page_images in images)
        return ReadPart(format, files, list(map(self.headers.with_all_frames, repaired)))
