"""The record of what loading repaired, rejected or found doubtful."""

from dataclasses import dataclass, field


@dataclass
class Findings:
    """What loading did with each page and box. Repaired items are loaded; rejected ones are not."""

    repaired_pages: int = 0
    rejected_pages: int = 0
    repaired_boxes: int = 0
    rejected_boxes: int = 0
    rejected_files: int = 0
    crashed: bool = False
    """A file crashed its reader, which it may not do next time."""
    split_source: str = ""
    document_source: str = ""
    parts: dict[str, str] = field(default_factory=dict)
    """What each group of pages is called, with its split; empty if they are too many to offer."""
    warnings: list[str] = field(default_factory=list)
