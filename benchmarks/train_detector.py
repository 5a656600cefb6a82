"""Train a small YOLO from scratch on a data set's training split, and on no other page."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import reportlab

from templateleak_core.compiled import cores
from templateleak_core.dataset import Dataset
from templateleak_core.formats.registry import page_image
from templateleak_core.loading.load import load
from templateleak_core.models.runtime import import_ultralytics

WIDTHS = {"small": 0.125, "large": 0.25}
"""YOLO11's channel multiplier. Its own smallest model, YOLO11n, has 0.25."""
RECIPE = {
    "batch": 4,
    "nbs": 4,  # A step after every batch: a few hundred pages give too few otherwise.
    "optimizer": "AdamW",
    "lr0": 0.003,
    "warmup_epochs": 1,
    "warmup_bias_lr": 0.0,
    "cos_lr": True,
    "rect": True,
    # Pages are upright and fill the picture, so nothing is flipped, tiled or much moved.
    "fliplr": 0.0,
    "mosaic": 0.0,
    "scale": 0.0,
    "translate": 0.0,
    "hsv_h": 0.0,
    "hsv_s": 0.0,
    "hsv_v": 0.0,
    "pretrained": False,
    "amp": False,  # Its self-check downloads a model.
    "val": False,
    "plots": False,
    "seed": 0,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--size", choices=WIDTHS, required=True)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--image-size", type=int, default=640)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=cores())
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data = write_training_split(load(arguments.path), Path(folder), arguments.image_size)
        save(train(data, arguments), arguments.image_size, arguments.out)


def write_training_split(dataset: Dataset, folder: Path, size: int) -> Path:
    """Write the pages in YOLO's layout, and return the path of their description."""
    for kind in ("images", "labels"):
        (folder / kind).mkdir()
    pages = np.flatnonzero(dataset.page_splits == dataset.splits.index("train"))
    # Shuffled here, since ultralytics keeps the files' order when pages differ in shape.
    for number, page in enumerate(np.random.default_rng(0).permutation(pages).tolist()):
        if (image := page_image(dataset, page, size)) is None:
            raise SystemExit(f"{dataset.page_name(page)} has no image.")
        image.save(folder / "images" / f"{number:07d}.png")
        boxes = dataset.page_boxes(page)
        boxes[:, :2] += boxes[:, 2:] / 2
        rows = np.column_stack([dataset.boxes.classes[dataset.boxes.rows(page)], boxes])
        np.savetxt(folder / "labels" / f"{number:07d}.txt", rows, "%g")
    # ultralytics insists on a validation pass at the end, so it gets one training page.
    (folder / "one.txt").write_text("./images/0000000.png\n")
    data = {"path": str(folder), "train": "images", "val": "one.txt", "names": dataset.classes}
    (folder / "data.yaml").write_text(json.dumps(data))
    return folder / "data.yaml"


def train(data: Path, arguments: argparse.Namespace) -> Any:
    ultralytics = import_ultralytics()
    import torch

    # With a font in place, ultralytics does not ask GitHub for one.
    font = Path(reportlab.__file__).parent / "fonts" / "Vera.ttf"
    shutil.copy(font, ultralytics.utils.USER_CONFIG_DIR / "Arial.ttf")
    design = ultralytics.utils.YAML.load(ultralytics.utils.ROOT / "cfg/models/11/yolo11.yaml")
    design["scales"] = {"n": [0.5, WIDTHS[arguments.size], 1024]}
    ultralytics.utils.YAML.save(data.with_name("design.yaml"), design)

    def prepare(trainer: Any) -> None:
        # An untrained head guesses boxes 15 cells wide. A check box overlaps those so little that
        # it is never assigned to one, and so is never learnt. Start from about two cells instead.
        head = trainer.model.model[-1]
        for branch in head.cv2:
            branch[-1].bias.data[:] = -0.7 * torch.arange(head.reg_max).repeat(4)
        torch.set_num_threads(arguments.threads)
        if trainer.device.type == "cpu":
            trainer.model.to(memory_format=torch.channels_last)

    model = ultralytics.YOLO(data.with_name("design.yaml"), task="detect")
    model.add_callback("on_train_start", prepare)
    model.train(
        data=str(data),
        epochs=arguments.epochs,
        imgsz=arguments.image_size,
        device=arguments.device,
        project=str(data.with_name("runs")),
        cache="ram",
        **RECIPE,
    )
    return model.model


def save(network: Any, image_size: int, out: Path) -> None:
    """Keep the weights and the size that they expect, and none of this run's paths."""
    import torch

    settings = {"task": "detect", "imgsz": image_size}
    network.args, network.pt_path = settings, None
    network.yaml.pop("yaml_file", None)
    torch.save({"model": network.cpu().half(), "train_args": settings}, out)


if __name__ == "__main__":
    main()
