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
    """Whether a file crashed its reader. The next try may succeed, so the load is not cached."""
    split_source: str = ""
    document_source: str = ""
    parts: dict[str, str] = field(default_factory=dict)
    """Each split name found in the data, with the split it maps to. Empty if there are too many."""
    warnings: list[str] = field(default_factory=list)
