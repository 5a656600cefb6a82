"""Give every page a size, and bring every box into its page's units."""

from collections.abc import Sequence

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.files.images import image_path, image_size
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Reading, Sizing
from templateleak_core.datasets.loading.pictures import Pictures

NOMINAL_SIZE = 850.0, 1100.0
"""For a page whose boxes are fractions, so that its size changes no result."""
_ENOUGH_BOXES, _WORD_GRID = 10, 1000


def settle_sizes(
    readings: Sequence[Reading],
    images: Sequence[Ints],
    pictures: Pictures,
    findings: Findings,
    progress: Progress,
) -> None:
    """Changes the readings. `images` gives each one's pages their place in `pictures`."""
    for reading, own in zip(readings, images, strict=True):
        reading.sizes = reading.sizes.reshape(-1, 2).copy()
        lacking = _unsized(reading)
        _measure(reading, np.flatnonzero(lacking & (own >= 0)), own, pictures, progress)
        if reading.sizing is Sizing.STATED:
            _report(
                reading, lacking & ~_unsized(reading), "no size, measured from the image", findings
            )
    if words := [reading for reading in readings if reading.sizing is Sizing.WORDS]:
        _settle_word_units(words, findings)
    for reading in readings:
        if reading.sizing is Sizing.FRACTIONS:
            reading.sizes[_unsized(reading)] = NOMINAL_SIZE
            with np.errstate(over="ignore", invalid="ignore"):
                reading.xywh = reading.xywh * np.tile(reading.sizes, 2)[reading.box_pages]
        else:
            _check_units(reading, findings)
    if unsized := [reading for reading in readings if _unsized(reading).any()]:
        usual, uniform = _usual_size(readings)
        for reading in unsized:
            wanted, reach = _unsized(reading), _reach(reading)
            # Where pages differ widely, as receipts do, each is a little larger than its boxes.
            alone = reading.sizing is Sizing.IMAGE and not uniform
            reading.sizes[wanted] = (reach * 1.05 if alone else np.maximum(usual, reach))[wanted]
            _report(reading, wanted, "no size and no image, so the size is a guess", findings)


def _unsized(reading: Reading) -> Flags:
    return np.asarray(~(np.isfinite(reading.sizes) & (reading.sizes > 0)).all(axis=1))


def _measure(
    reading: Reading, pages: Ints, own: Ints, pictures: Pictures, progress: Progress
) -> None:
    needed = reading.sizing is not Sizing.FRACTIONS
    for done, page in enumerate(pages.tolist()):
        if done % 200 == 0:
            progress("Measuring images", done / len(pages))
        path = image_path(pictures.root, pictures.files[own[page]], fetch=needed)
        if path and (size := image_size(path)):
            reading.sizes[page] = size


def _report(reading: Reading, pages: Flags, outcome: str, findings: Findings) -> None:
    if pages.any() and (names := list(filter(None, reading.names.filter(pages).to_pylist()))):
        count, examples = counted(len(names), "page"), listed(names, len(names))
        findings.warnings.append(f"{reading.file}: {count} with {outcome}: {examples}.")
        findings.repaired_pages += len(names)


def _usable(reading: Reading) -> Flags:
    return np.asarray(np.isfinite(reading.xywh).all(axis=1) & (reading.box_pages >= 0))


def _reach(reading: Reading) -> Floats:
    """(pages, 2): how far right and down each page's boxes go."""
    reach, usable = np.ones_like(reading.sizes), _usable(reading)
    xywh = reading.xywh[usable].clip(-1e150, 1e150)
    np.maximum.at(reach, reading.box_pages[usable], xywh[:, :2] + np.maximum(xywh[:, 2:], 0))
    return reach


def _settle_word_units(readings: Sequence[Reading], findings: Findings) -> None:
    """Once for all files, or twins in two splits could be scaled differently."""
    reach = np.concatenate([_reach(reading) for reading in readings])
    sizes = np.concatenate([reading.sizes for reading in readings])
    fits_images = (reach <= sizes * 1.01).all() and np.median(sizes) <= _WORD_GRID
    on_grid = reach.max(initial=0) <= _WORD_GRID and not fits_images
    for reading in readings:
        reading.sizing = Sizing.FRACTIONS if on_grid else Sizing.IMAGE
        reading.xywh = reading.xywh / (_WORD_GRID if on_grid else 1)
    if reach.max(initial=0) <= _WORD_GRID:
        units = "on LayoutLM's grid of 1,000, not in pixels" if on_grid else "in pixels"
        findings.warnings.append(
            f"The words' boxes are taken to be {units}. Check the sample pages."
        )


def _usual_size(readings: Sequence[Reading]) -> tuple[Floats, bool]:
    """One size for all files, so that twins in two splits stay twins; and if most pages have it."""
    known = np.concatenate([reading.sizes[~_unsized(reading)] for reading in readings])
    if len(known):
        usual = np.median(known, axis=0)
        return usual, bool((np.abs(known / usual - 1) < 0.02).all(axis=1).mean() >= 0.5)
    reach = np.concatenate([_reach(reading) for reading in readings])
    widest = reach.max(axis=0)
    return widest, bool((np.median(reach, axis=0) > 0.3 * widest).all())


def _check_units(reading: Reading, findings: Findings) -> None:
    """Catch boxes that are not the x, y, width and height in pixels that they should be."""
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
    elif reading.corners_possible and (xywh[:, 2:] > xywh[:, :2]).all():
        limits = sizes * 1.01
        if (xywh[:, :2] + xywh[:, 2:] > limits).any() and not (xywh[:, 2:] > limits).any():
            reading.xywh = np.hstack(
                [reading.xywh[:, :2], reading.xywh[:, 2:] - reading.xywh[:, :2]]
            )
            findings.warnings.append(
                f"{reading.file}: each bbox is read as left, top, right, bottom, since only then "
                "do the boxes fit their pages."
            )
        elif len(xywh) >= _ENOUGH_BOXES:
            findings.warnings.append(
                f"{reading.file}: each bbox is read as x, y, width, height, though all could be "
                "left, top, right, bottom. Check the sample pages."
            )
