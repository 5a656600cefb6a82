"""What every writer works with: each page's new split and name, and the folder being filled."""

import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from templateleak_core.dataset import Dataset
from templateleak_core.errors import InputError
from templateleak_core.exporting.split_paths import SplitPaths
from templateleak_core.formats.images import image_path, without_image_suffix
from templateleak_core.formats.registry import FORMATS
from templateleak_core.progress import Progress
from templateleak_core.split_names import STANDARD_SPLITS

_PAGE_NUMBER = re.compile(r"(?i)(\.pdf)?#\d+$")


class Export:
    """`splits` has each page's new split, or None for one that is left out."""

    def __init__(
        self, dataset: Dataset, splits: Sequence[str | None], out: Path, progress: Progress
    ) -> None:
        self.dataset, self.splits, self.out, self.progress = dataset, list(splits), out, progress
        self.warnings: list[str] = []
        table = dataset.page_table
        self.names: list[str] = table["name"].tolist()
        self.files = [dataset.files[file] for file in table["file"].tolist()]
        self.images = [dataset.images[i] if i >= 0 else None for i in table["image"].tolist()]
        self.old_splits = [dataset.splits[split] for split in dataset.page_splits.tolist()]
        self._of_pdfs = FORMATS[dataset.format].rendered
        self.whole_files = [] if self._of_pdfs else self._existing(dataset.files)
        self.paths = SplitPaths(
            dataset, self.whole_files, "val" if dataset.format == "voc" else "valid"
        )
        self._written: dict[str, Path | None] = {}

    @property
    def pages(self) -> list[int]:
        return [page for page, split in enumerate(self.splits) if split]

    @cached_property
    def unchanged_splits(self) -> set[str]:
        pairs = set(zip(self.splits, self.old_splits, strict=True))
        return set(self.old_splits) - {
            split for pair in pairs if pair[0] != pair[1] for split in pair
        }

    @cached_property
    def moves_pages(self) -> bool:
        pairs = zip(self.splits, self.old_splits, strict=True)
        return any(new not in (None, old) for new, old in pairs)

    def split(self, page: int) -> str:
        split = self.splits[page]
        assert split is not None
        return split

    def stays(self, page: int) -> bool:
        """Whether it is in a split of the user's own naming, whose files keep their paths."""
        own = (
            self.splits[page] == self.old_splits[page] and self.splits[page] not in STANDARD_SPLITS
        )
        return own and not self.dataset.origin.splits

    def stem(self, page: int) -> str:
        return page_stem(self.names[page])

    @cached_property
    def prefixes(self) -> dict[int, str]:
        """For pages that would take another's name in their new split."""
        owners, prefixes = dict[tuple[str, str], str](), {}
        for page in sorted(self.pages, key=lambda p: self.splits[p] != self.old_splits[p]):
            path = self.files[page] if self._of_pdfs else self.images[page]
            split, old = self.split(page), self.old_splits[page]
            wanted = without_image_suffix(self.paths.page_file(path or self.names[page], split))
            origin = path or f"{old} {self.files[page]}"
            if owners.setdefault((split, wanted.casefold()), origin) != origin:
                prefixes[page] = re.sub(r"\W", "", old) + "_"
        return prefixes

    def reference(self, page: int, text: str) -> str:
        """A page's path or name as an annotation writes it, once the page has moved."""
        if self.stays(page):
            return text
        folder, slash, name = text.replace("\\", "/").rpartition("/")
        new = (
            self.paths.folder(folder, self.split(page)) + slash + self.prefixes.get(page, "") + name
        )
        return text if new == text.replace("\\", "/") else new

    def by_destination(self, *, telling: bool = True) -> dict[str, list[int]]:
        """For formats whose files hold many pages: the pages of each file that is to be written."""
        homes = defaultdict[str, set[str]](set)
        for old, file in set(zip(self.old_splits, self.files, strict=True)):
            homes[old].add(file)
        # With one file for each split, there is still one afterwards, whatever each was called.
        simple = all(len(files) == 1 for files in homes.values())
        found, places = defaultdict(list), {}
        for page in self.pages:
            split = self.split(page)
            file = min(homes.get(split) or homes[min(homes)]) if simple else self.files[page]
            if (file, split) not in places:
                moved = self.paths.whole_file(file, split, telling=telling)
                places[file, split] = file if self.stays(page) else moved
            found[places[file, split]].append(page)
        return found

    def each(self, step: str, items: Collection[str]) -> Iterator[str]:
        for done, item in enumerate(items):
            self.progress(step, done / len(items))
            yield item

    def target(self, file: str, source: Path | None = None) -> Path:
        """Where to write a file. Nothing is written twice, except from the same source."""
        key = file.casefold()
        if key in self._written and (source is None or self._written[key] != source):
            raise InputError(f"{file}: two of the data set's files would get this name.")
        self._written[key] = source
        path = self.out / file
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def has(self, file: str) -> bool:
        return file.casefold() in self._written

    def write(self, file: str, text: str) -> None:
        self.target(file).write_bytes(text.encode(errors="surrogateescape"))

    def copy(self, source: Path, file: str) -> None:
        shutil.copyfile(source, self.target(file, source))

    def image_file(self, page: int) -> Path | None:
        return image_path(self.dataset.image_root, self.images[page])

    def _existing(self, files: Sequence[str]) -> list[str]:
        return [file for file in dict.fromkeys(files) if (self.dataset.root / file).is_file()]


def page_stem(name: str) -> str:
    """A page's name without its folders, its file's suffix or its number in a PDF."""
    return without_image_suffix(_PAGE_NUMBER.sub("", name).rpartition("/")[2])


def beside(file: str, name: str) -> str:
    return posixpath.join(posixpath.dirname(file), name)
