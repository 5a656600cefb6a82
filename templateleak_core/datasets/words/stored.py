"""A data set whose files are no longer at hand, but whose words and thumbnails are."""

from collections.abc import Sequence
from dataclasses import dataclass

from templateleak_core._runtime.arrays import Flags
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.table import WordTable


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StoredPages(Dataset):
    word_table: WordTable
    thumbnails: Sequence[bytes]
    """Each page's small grey pictures, as the image signal packs them, or nothing."""
    queries: Flags | None = None
    """Flags a batch's pages, if the others are only its likeliest matches in a large index."""
