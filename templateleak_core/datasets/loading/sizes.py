"""Give every page a size, and bring every box into its page's units."""

from collections.abc import Sequence

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.messages import counted, listed
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Reading, Sizing
from templateleak_core.datasets.loading.picture_headers import PictureHeaders

_NOMINAL_SIZE = 850.0, 1100.0
"""The size of an unmeasured page whose boxes are fractions, where size changes no result."""
_MIN_BOXES_TO_WARN, _LAYOUTLM_GRID, _SAMPLED_BOXES = 10, 1000, 5000
_FROM_CORNERS = np.array([[1, 0, -1, 0], [0, 1, 0, -1], [0, 0, 1, 0], [0, 0, 0, 1]])
_FROM_CENTRE = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [-0.5, 0, 1, 0], [0, -0.5, 0, 1]])
_LEAST_OVERHANGING = 0.05
"""Boxes are taken for centres only if more than this share would otherwise leave their pages."""
_LARGEST_FRACTION = 1.1
"""Boxes are fractions of the page if no number passes this. Some overhang the page a little."""


def resolve_sizes(
    readings: Sequence[Reading],
    images: Sequence[Ints],
    headers: PictureHeaders,
    findings: Findings,
) -> None:
    """Change one format's readings in place. `images` holds each one's pages' images.

    What the boxes' numbers mean is one decision for all the files, or else equal pages in two
    splits could be read differently.
    """
    _resolve_fractions(readings)
    for reading, page_images in zip(readings, images, strict=True):
        reading.sizes = reading.sizes.reshape(-1, 2).copy()
        missing = _has_no_size(reading)
        _measure_images(reading, missing, page_images, headers)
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
    if doubtful := [reading for reading in readings if reading.may_be_corners]:
        _resolve_layout(doubtful, findings)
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


def _resolve_fractions(readings: Sequence[Reading]) -> None:
    """Take boxes for fractions of the page if none reaches much past 1."""
    boxed = [
        r for r in readings if len(r.xywh) and r.sizing is not Sizing.FRACTIONS and not r.digest
    ]
    for rows in (slice(_SAMPLED_BOXES), slice(None)):  # The first few nearly always settle it.
        if any((np.abs(reading.xywh[rows]) > _LARGEST_FRACTION).any() for reading in boxed):
            return
    if any((reading.xywh % 1 > 0).any() for reading in boxed):
        for reading in boxed:
            reading.sizing = Sizing.FRACTIONS


def _measure_images(
    reading: Reading, missing: Flags, page_images: Ints, headers: PictureHeaders
) -> None:
    fetch = reading.sizing is not Sizing.FRACTIONS  # Fractions are not worth a download.
    for page in np.flatnonzero(missing & (page_images >= 0)).tolist():
        frame = 0 if reading.frames is None else int(reading.frames[page])
        if size := headers.sizes(int(page_images[page]), fetch=fetch).get(frame):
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
    """Decide whether word boxes are in pixels or on LayoutLM's grid."""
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


def _resolve_layout(readings: Sequence[Reading], findings: Findings) -> None:
    """Read boxes as corners, or as centres and sizes, if only then do they fit their pages."""
    samples = []
    for reading in readings:
        rows = slice(None, None, len(reading.xywh) // _SAMPLED_BOXES + 1)
        xywh, pages = reading.xywh[rows], reading.box_pages[rows]
        usable = np.isfinite(xywh).all(axis=1) & (pages >= 0)
        samples.append(np.hstack([xywh[usable], reading.sizes[pages[usable]]]))
    first, second, sizes = np.hsplit(np.concatenate(samples), 3)
    overhangs = first + second > sizes * 1.01
    could_be_corners = (second > first).all()
    centred = (abs(first - sizes / 2) + second / 2 <= sizes * 0.51).all()
    name = listed(dict.fromkeys(reading.file for reading in readings))
    if could_be_corners and overhangs.any() and not (second > sizes * 1.01).any():
        matrix, layout = _FROM_CORNERS, "left, top, right, bottom"
    elif centred and len(first) and overhangs.any(axis=1).mean() > _LEAST_OVERHANGING:
        matrix, layout = _FROM_CENTRE, "the centre's x and y, width, height"
    else:
        if could_be_corners and len(first) >= _MIN_BOXES_TO_WARN:
            findings.warnings.append(
                f"{name}: each bbox is read as x, y, width, height, though all could be left, top, "
                "right, bottom. Check the sample pages."
            )
        return
    for reading in readings:
        with np.errstate(invalid="ignore"):
            reading.xywh = reading.xywh @ matrix
    findings.warnings.append(
        f"{name}: each bbox is read as {layout}, since only then do the boxes fit their pages."
    )
