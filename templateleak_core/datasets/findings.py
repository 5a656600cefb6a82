"""The record of a load: the account of the files, and what was repaired or rejected."""

from dataclasses import dataclass, field

UNLISTED = "no annotation names it"
"""Why a picture or a PDF is left out if it lies among annotated ones."""
REPEATED = "its pages are already read from another format"
"""Why a file is left out if it is a second form of the annotations."""


@dataclass
class Findings:
    """What loading did with each file, page and box. What is repaired is loaded."""

    repaired_pages: int = 0
    rejected_pages: int = 0
    repaired_boxes: int = 0
    rejected_boxes: int = 0
    file_count: int = 0
    """The number of files in the data set. Each one was read, or else is in `left_out`."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Each file that was not read, or not wholly, with a clause that says why."""
    unread: dict[str, str | None] = field(default_factory=dict)
    """Each file whose pages are lacking, with their split, or None if that cannot be told.

    These are in `left_out` too, unless a list names a file that is not there.
    """
    encodings: dict[str, str] = field(default_factory=dict)
    """The encoding of each text file that is not UTF-8."""
    retry: bool = False
    """Whether something failed that may succeed next time, so that the load is not cached."""
    split_source: str = ""
    document_source: str = ""
    parts: dict[str, str] = field(default_factory=dict)
    """Each split name found in the data, with the split it maps to. Empty if there are too many."""
    warnings: list[str] = field(default_factory=list)

    @property
    def rejected_files(self) -> int:
        return len(self.unread)

    def reject(self, file: str, reason: str, split: str | None = None) -> None:
        """Record a file whose pages are not loaded. They count as not compared."""
        self.left_out[file], self.unread[file] = reason, split
