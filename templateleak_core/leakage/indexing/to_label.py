"""Pack the pages that were picked for labelling into a zip."""

import io
import re
import zipfile

import pandas as pd

from templateleak_core._runtime.files import to_csv
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.page import PICTURE_SIDE


def zip_of_pages(batch: Dataset, picked: pd.DataFrame) -> bytes:
    """Return a picture of each row of `Check.pick`, and a table that says which page it shows."""
    files: list[str | None] = []
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for rank, page in enumerate(picked.index.tolist(), 1):
            if (image := batch.page_image(page, PICTURE_SIDE)) is None:
                files.append(None)
                continue
            stem = re.sub(r"[^\w-]+", "-", batch.page_name(page))[-80:]
            files.append(name := f"{rank:03d}-{stem}.jpg")
            with archive.open(name, "w") as file:
                image.save(file, "JPEG", quality=92)
        archive.writestr("pages.csv", to_csv(picked.assign(picture=pd.array(files, "str"))))
    return buffer.getvalue()
