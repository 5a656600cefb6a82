"""Random data sets with predictions, and pycocotools' own scores for them."""

import contextlib
import copy
import io
from random import Random

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.builders import CLASSES, SIDE, coco, write_json


def write_case(folder, seed, *, boxes=12, crowd=0.0, pages=14):
    """Returns the test split's COCO content and its results. Ids start at 0, in no order.

    Whole-number boxes and scores of one decimal put ties and exact IoU thresholds everywhere.
    """
    rng = Random(seed)

    def box(classes):
        size = rng.choice([10, 20, 40]), rng.choice([10, 20])
        return (rng.choice(classes), *(rng.randrange(0, SIDE - 10, 5) for _ in "xy"), *size)

    seen = [[box([0, 1]) for _ in range(rng.randint(1, boxes))] for _ in range(3)]
    test = {f"seen{n}.png": rng.choice(seen) for n in range(pages // 2)}
    test |= {f"new{n}.png": [box([0, 1, 2]) for _ in range(boxes)] for n in range(pages // 2)}
    test |= {"blank0.png": [], "blank1.png": []}
    content = coco(dict(rng.sample(list(test.items()), len(test))))
    rng.shuffle(content["images"])
    for number, entry in enumerate(content["annotations"]):
        width, height = entry["bbox"][2:]
        entry |= {"id": number, "area": width * height, "iscrowd": int(rng.random() < crowd)}

    results = []
    for entry in content["annotations"]:
        for _ in range(rng.choice([0, 1, 1, 2])):
            moved = [value + rng.choice([0, 0, 0, 1, -1, 2, 5]) for value in entry["bbox"]]
            label = entry["category_id"] if rng.random() < 0.9 else rng.randrange(3)
            results.append({"image_id": entry["image_id"], "category_id": label, "bbox": moved})
    for image in content["images"]:
        for label, *place in (box([0, 1, 2]) for _ in range(rng.randrange(4))):
            results.append({"image_id": image["id"], "category_id": label, "bbox": place})
    rng.shuffle(results)
    results = [entry | {"score": rng.randrange(10) / 10 + 0.01} for entry in results]
    write_json(folder / "train.json", coco({f"t{n}.png": page for n, page in enumerate(seen)}))
    write_json(folder / "test.json", content)
    return content, results


def pycocotools_scores(content, results, names, cap=100):
    """mAP, AP50 and each class's AP on the named pages, by the standard recipe."""
    content = copy.deepcopy(content)
    for entry in content["annotations"]:
        entry["id"] += 1  # pycocotools takes a match with id 0 for a miss.
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = content | {"info": {}}
        truth.createIndex()
        scorer = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), "bbox")
        scorer.params.imgIds = [i["id"] for i in content["images"] if i["file_name"] in names]
        scorer.params.maxDets = [1, 10, cap]
        scorer.evaluate()
        scorer.accumulate()
    precision = scorer.eval["precision"][:, :, :, 0, -1]

    def mean(values):
        return float(np.mean(values[values > -1])) if (values > -1).any() else None

    per_class = {name: mean(precision[:, :, index]) for index, name in enumerate(CLASSES)}
    return mean(precision), mean(precision[0]), per_class


def perfect(content, names=None, score=0.05):
    """Results that equal the truth, on all pages or on the named ones."""
    ids = {i["id"] for i in content["images"] if names is None or i["file_name"] in names}
    return [
        {key: entry[key] for key in ("image_id", "category_id", "bbox")} | {"score": score}
        for entry in content["annotations"]
        if entry["image_id"] in ids
    ]
