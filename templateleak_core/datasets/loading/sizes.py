"""Give every page a size, and bring every box into its page's units."""

from collections.abc import Sequence

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.messages import Progress, counted, listed
from templateleak_core.datasets.dataset import Findings
from templateleak_core.datasets.files.images import image_path, image_size
from templateleak_core.datasets.formats.base import Reading, Sizing
from templateleak_core.datasets.loading.image_index import ImageIndex

_NOMINAL_SIZE = 850.0, 1100.0
"""The size of an unmeasured page whose boxes are fractions, where size changes no result."""
_MIN_BOXES_TO_WARN, _LAYOUTLM_GRID = 10, 1000


def resolve_sizes(
    readings: Sequence[Reading],
    images: Sequence[Ints],
    index: ImageIndex,
    findings: Findings,
    progress: Progress,
) -> None:
    """Change the readings in place. `images` holds `index.match_pages` of each reading."""
    for reading, page_images in zip(readings, images, strict=True):
        reading.sizes = reading.sizes.reshape(-1, 2).copy()
        missing = _has_no_size(reading)
        _measure_images(reading, missing, page_images, index, progress)
        if reading.sizing is Sizing.STATED:
            measured = missing & ~_has_no_size(reading)
            _warn(reading, measured, "no size, measured from the image", findings)
    if unknown_units := [reading for reading in readings if reading.sizing is Sizing.WORDS]:
        _resolve_word_units(unknown_units, findings)
    for reading in readings:
        if reading.sizing is Sizing.FRACTIONS:
            reading.sizes[_has_no_size(reading)] = _NOMINAL_SIZE
            with np.errstate(over="ignore", invalid="ignore"):
                reading.xywh = reading.xywh * np.tile(reading.sizes, 2)[reading.box_pages]
        else:
            _check_units(reading, findings)
    if unsized := [reading for reading in readings if _has_no_size(reading).any()]:
        usual, uniform = _usual_size(readings)
        for reading in unsized:
            pages, extents = _has_no_size(reading), _box_extents(reading)
            # Where pages differ widely, as receipts do, each is a little larger than its boxes.
            varied = reading.sizing is Sizing.IMAGE and not uniform
            reading.sizes[pages] = (extents * 1.05 if varied else np.maximum(usual, extents))[pages]
            _warn(reading, pages, "no size and no image, so the size is a guess", findings)


def _has_no_size(reading: Reading) -> Flags:
    return np.asarray(~(np.isfinite(reading.sizes) & (reading.sizes > 0)).all(axis=1))


def _measure_images(
    reading: Reading, missing: Flags, page_images: Ints, index: ImageIndex, progress: Progress
) -> None:
    pages = np.flatnonzero(missing & (page_images >= 0))
    fetch = reading.sizing is not Sizing.FRACTIONS  # Fractions are not worth a download.
    for done, page in enumerate(pages.tolist()):
        if done % 200 == 0:
            progress("Measuring images", done / len(pages))
        path = image_path(index.root, index.files[page_images[page]], fetch=fetch)
        if path and (size := image_size(path)):
            reading.sizes[page] = size


def _warn(reading: Reading, pages: Flags, outcome: str, findings: Findings) -> None:
    if pages.any() and (names := list(filter(None, reading.names.filter(pages).to_pylist()))):
        count, examples = counted(len(names), "page"), listed(names)
        findings.warnings.append(f"{reading.file}: {count} with {outcome}: {examples}.")
        findings.repaired_pages += len(names)


def _box_extents(reading: Reading) -> Floats:
    """Return how far right and down each page's boxes reach, as (pages, 2)."""
    extents = np.ones_like(reading.sizes)
    usable = np.isfinite(reading.xywh).all(axis=1) & (reading.box_pages >= 0)
    xywh = reading.xywh[usable].clip(-1e150, 1e150)
    np.maximum.at(extents, reading.box_pages[usable], xywh[:, :2] + np.maximum(xywh[:, 2:], 0))
    return extents


def _resolve_word_units(readings: Sequence[Reading], findings: Findings) -> None:
    """Decide whether word boxes are in pixels or on LayoutLM's grid.

    It is one decision for all files, or equal pages in two splits could be scaled differently.
    """
    extents = np.concatenate([_box_extents(reading) for reading in readings])
    sizes = np.concatenate([reading.sizes for reading in readings])
    fits_images = (extents <= sizes * 1.01).all() and np.median(sizes) <= _LAYOUTLM_GRID
    on_grid = extents.max(initial=0) <= _LAYOUTLM_GRID and not fits_images
    for reading in readings:
        reading.sizing = Sizing.FRACTIONS if on_grid else Sizing.IMAGE
        reading.xywh = reading.xywh / (_LAYOUTLM_GRID if on_grid else 1)
    if extents.max(initial=0) <= _LAYOUTLM_GRID:
        units = "on LayoutLM's grid of 1,000, not in pixels" if on_grid else "in pixels"
        findings.warnings.append(
            f"The words' boxes are taken to be {units}. Check the sample pages."
        )


def _usual_size(readings: Sequence[Reading]) -> tuple[Floats, bool]:
    """Return the typical page size, and whether most pages have it.

    It is one size for all files, so that equal pages in two splits stay equal.
    """
    known = np.concatenate([reading.sizes[~_has_no_size(reading)] for reading in readings])
    if len(known):
        usual = np.median(known, axis=0)
        return usual, bool((np.abs(known / usual - 1) < 0.02).all(axis=1).mean() >= 0.5)
    extents = np.concatenate([_box_extents(reading) for reading in readings])
    widest = extents.max(axis=0)
    return widest, bool((np.median(extents, axis=0) > 0.3 * widest).all())


def _check_units(reading: Reading, findings: Findings) -> None:
    """Warn of boxes that do not look like x, y, width and height in pixels, or convert corners."""
    sample = slice(None, None, len(reading.xywh) // 5000 + 1)
    xywh, pages = reading.xywh[sample], reading.box_pages[sample]
    usable = np.isfinite(xywh).all(axis=1) & (pages >= 0)
    xywh, sizes = xywh[usable], reading.sizes[pages[usable]]
    if not len(xywh):
        return
    if np.abs(xywh).max() <= 1 and (sizes > 2).all():
        findings.warnings.append(
            f"{reading.file}: every box is under one pixel. They look like fractions of the page, "
            "which this format does not use, so the audit will be wrong."
        )
    elif reading.may_be_corners and (xywh[:, 2:] > xywh[:, :2]).all():
        limits = sizes * 1.01
        if (xywh[:, :2] + xywh[:, 2:] > limits).any() and not (xywh[:, 2:] > limits).any():
            top_left, bottom_right = reading.xywh[:, :2], reading.xywh[:, 2:]
            reading.xywh = np.hstack([top_left, bottom_right - top_left])
            findings.warnings.append(
                f"{reading.file}: each bbox is read as left, top, right, bottom, since only then "
                "do the boxes fit their pages."
            )
        elif len(xywh) >= _MIN_BOXES_TO_WARN:
            findings.warnings.append(
                f"{reading.file}: each bbox is read as x, y, width, height, though all could be "
                "left, top, right, bottom. Check the sample pages."
            )
