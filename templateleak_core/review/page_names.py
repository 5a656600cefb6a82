"""Find the pages that a person's table names."""

from collections import defaultdict
from functools import cache

from templateleak_core.dataset import Dataset
from templateleak_core.loading.split_table import SPELLINGS
from templateleak_core.split_names import split_label, split_of_folders


class PageNames:
    """Names are matched as those of a splits file are: exactly if possible, then more loosely."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._index = cache(self._build)

    def pages(self, name: str, split: str = "") -> list[int]:
        """The pages of that name, in that split if one is given or the name has its folder."""
        return self._find("page", name, split)

    def document_pages(self, name: str, split: str = "") -> list[int]:
        return self._find("document", name, split)

    def _find(self, kind: str, name: str, split: str) -> list[int]:
        for spelling, simplify in enumerate(SPELLINGS):
            if pages := self._index(kind, spelling).get(simplify(name)):
                wanted = split_label(split) if split else split_of_folders(name.replace("\\", "/"))
                return [p for p in pages if self._dataset.split_name(p) == wanted] or pages
        return []

    def _build(self, kind: str, spelling: int) -> dict[str, list[int]]:
        dataset, index = self._dataset, defaultdict(list)
        names = dataset.page_table["name"]
        if kind == "document":
            names = dataset.document_table["name"].take(dataset.page_documents)
        for page, name in enumerate(names.tolist()):
            index[SPELLINGS[spelling](name)].append(page)
        return index
