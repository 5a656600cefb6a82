"""Grade the names, the families, the regression gate and the conflicts on the public data sets.

    python -m benchmarks.catalogue FOLDER [names] [families] [gate] [conflicts]

FOLDER holds the data sets that docs/measurements.md lists. File names and `templates.csv` are read
only here, to grade against.
"""

import argparse
import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rapidfuzz.fuzz import partial_ratio

from templateleak_core import Dataset, audit, conflicts, evaluate, load
from templateleak_core.leakage.review.known_groups import pair_scores
from templateleak_core.leakage.templates.vocabulary import squashed

SIDE, FAULTS = 1000, ("missing_box", "extra_box", "other_class")


def named_after_business(folder: Path, use_fields: bool = True) -> tuple[int, int]:
    """Count the templates of three pages or more that are named after their business, and all."""
    dataset = load(folder)
    if "company" in dataset.fields:
        businesses = dataset.fields["company"]
        if not use_fields:
            dataset = replace(
                dataset, fields=pd.DataFrame(), fingerprint=f"{dataset.fingerprint} bare"
            )
    else:
        known = pd.read_csv(folder / "templates.csv", index_col="page")["template"]
        businesses = dataset.page_table["name"].map(known)
    pages = audit(dataset, permutations=1).pages().assign(business=businesses)
    large = [group for _, group in pages.groupby("cluster") if len(group) >= 3]
    right = (
        partial_ratio(squashed(g["business"].mode()[0])[:10], squashed(g["template"].iloc[0])) >= 85
        for g in large
    )
    return sum(right), len(large)


def first_pages(folder: Path) -> pd.DataFrame:
    """Return the first pages of the IRS forms, each with the `form` in its file's name."""
    pages = audit(load(folder), permutations=1).pages().dropna(subset="cluster")
    pages = pages[pages["page"].str.endswith("#1")]
    return pages.assign(form=pages["page"].str.rsplit("-", n=1).str[0])


def named_after_form(pages: pd.DataFrame) -> int:
    """Count the first pages whose template's name has the number in their file's name."""
    numbers = [re.findall(r"\d+", form)[0] for form in pages["form"]]
    return sum(number in name for number, name in zip(numbers, pages["template"], strict=True))


def family_scores(pages: pd.DataFrame) -> tuple[float, float, float]:
    return pair_scores(pages["family"].to_numpy(np.int64), pd.factorize(pages["form"])[0])


def gate(folder: Path, models: int = 100) -> tuple[int, list[tuple[int, bool]]]:
    """Run the regression gate on SROIE, always between two models with one number of errors.

    Return how many models with scattered errors fail it, and for each business with five test
    receipts or more, that number and whether a model that gets all of them wrong fails.
    """
    dataset, rng = load(folder), np.random.default_rng(0)
    pages = dataset.split_pages("test")
    truth, names = dataset.fields.iloc[pages], dataset.page_table["name"].iloc[pages]
    businesses = truth["company"].map(squashed)
    counts = businesses.value_counts()
    with tempfile.TemporaryDirectory() as scratch:

        def model(wrong: Any) -> Path:
            path = Path(scratch, f"{len(list(Path(scratch).iterdir()))}.jsonl")
            rows = truth.mask(wrong, "wrong").fillna("wrong").to_dict("records")
            lines = (json.dumps({"page": n, "fields": r}) for n, r in zip(names, rows, strict=True))
            path.write_text("\n".join(lines))
            return path

        def scattered(errors: int) -> Path:
            return model((rng.permutation(truth.size) < errors).reshape(truth.shape))

        def fails(paths: list[Path]) -> Iterator[bool]:
            scores = evaluate(dataset, paths, sweep=(), permutations=1)
            for old, new in zip(scores.models[::2], scores.models[1::2], strict=True):
                named = scores.compare(old.name, new.name, amount=0.05)["regressed"].any()
                yield bool(named) or scores.has_fallen(old.name, new.name, 0.05)

        errors = counts.iloc[0] * truth.shape[1]
        false = sum(fails([scattered(errors) for _ in range(2 * models)]))
        large, paths = counts[counts >= 5], []
        for business, count in large.items():
            wrong = np.tile((businesses == business).to_numpy()[:, None], truth.shape[1])
            paths += [scattered(count * truth.shape[1]), model(wrong)]
        return false, list(zip(large.tolist(), fails(paths), strict=True))


def plant_faults(source: Dataset, path: Path, seed: int, copies: int = 6) -> dict[str, str]:
    """Write shifted copies of forms as COCO, and give one copy of each a fault. Return the faults.

    Each copy is moved by up to 2% of the page and scaled by up to 2%, and each side of each box is
    then drawn up to a thousandth of the page out.
    """
    rng, faults = np.random.default_rng(seed), {}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    forms = rng.permutation(np.flatnonzero(source.box_counts >= 8))[:150].tolist()
    for number, page in enumerate(forms):
        rows, faulty = source.boxes.rows(page), rng.integers(copies)
        for copy in range(copies):
            name, boxes = f"scan{len(images)}x.png", source.page_boxes(page) * 0.9
            classes = source.boxes.classes[rows].tolist()
            texts = (
                source.boxes.texts[rows].to_pylist() if source.boxes.texts else [None] * len(boxes)
            )
            if copy == faulty:
                faults[name], box = FAULTS[number % 3], int(rng.integers(len(boxes)))
                if faults[name] == "missing_box":
                    boxes = np.delete(boxes, box, axis=0)
                    del classes[box], texts[box]
                elif faults[name] == "extra_box":
                    boxes = np.vstack([boxes, _free_place(boxes, rng)])
                    classes, texts = [*classes, classes[box]], [*texts, None]
                else:
                    classes[box] = (classes[box] + 1) % len(source.classes)
            boxes = boxes * rng.uniform(0.98, 1.02) + [*rng.uniform(0.03, 0.07, 2), 0, 0]
            boxes = (boxes + rng.uniform(-0.001, 0.001, boxes.shape)).clip(0.001) * SIDE
            images.append({"id": len(images), "file_name": name, "width": SIDE, "height": SIDE})
            for bbox, label, text in zip(boxes.round(1).tolist(), classes, texts, strict=True):
                ids = {"id": len(annotations), "image_id": len(images) - 1, "category_id": label}
                annotations.append(ids | {"bbox": bbox} | ({"text": text} if text else {}))
    categories = [{"id": index, "name": name} for index, name in enumerate(source.classes)]
    path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return faults


def _free_place(boxes: Any, rng: np.random.Generator) -> Any:
    """Return a box of the size of one of these, placed so that it touches none if it can be."""
    for _ in range(200):
        size = boxes[rng.integers(len(boxes)), 2:]
        corner = rng.uniform(0, 0.9 - size.clip(max=0.89))
        if (
            not ((corner < boxes[:, :2] + boxes[:, 2:]) & (boxes[:, :2] < corner + size))
            .all(1)
            .any()
        ):
            break
    return [*corner, *size]


def planted_conflicts(source: Dataset, seed: int = 0) -> tuple[float, float]:
    """Return the share of faults found as what they are, and of sound pages that are flagged."""
    with tempfile.TemporaryDirectory() as scratch:
        faults = plant_faults(source, path := Path(scratch, "copies.json"), seed)
        dataset = load(path, cache=False)
        table = conflicts(dataset, cache=False).table()
    found = set(zip(table["page"], table["kind"], strict=True)) & faults.items()
    flagged = set(table["page"]) - faults.keys()
    return len(found) / len(faults), len(flagged) / (len(dataset) - len(faults))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["names", "families", "gate", "conflicts"])
    arguments = parser.parse_args()
    folder = arguments.folder
    if "names" in arguments.parts:
        for name, fields in (("receipt-photos", True), ("sroie", True), ("sroie", False)):
            right, count = named_after_business(folder / name, fields)
            print(f"{name}{'' if fields else ', from its words alone'}: {right} of {count} named")
    if "families" in arguments.parts:
        pages = first_pages(folder / "irs-forms")
        print(f"irs-forms: {named_after_form(pages)} of {len(pages)} first pages have their number")
        print("Families: precision {:.3f}, recall {:.3f}, F1 {:.3f}".format(*family_scores(pages)))
    if "gate" in arguments.parts:
        false, businesses = gate(folder / "sroie")
        print(f"Gate: {false} of 100 fail by chance. Receipts spoilt, and caught: {businesses}")
    for name in ("irs-forms", "naf-scans", "funsd") if "conflicts" in arguments.parts else ():
        found, flagged = np.mean([planted_conflicts(load(folder / name), s) for s in range(3)], 0)
        print(f"{name}: {found:.1%} of faults found, {flagged:.2%} of sound pages flagged")


if __name__ == "__main__":
    main()
