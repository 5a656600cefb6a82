"""Train a small YOLO from scratch on a data set's training split, and on no other page."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

from templateleak_core.datasets.loading.load import load
from templateleak_core.experiments.training.config import training_config
from templateleak_core.experiments.training.detector import DetectorTrainer
from templateleak_core.experiments.training.runs import Run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--size", choices=("small", "large"), required=True)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--image-size", type=int, default=640)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    dataset, size = load(given.path), given.image_size
    config = training_config(f"yolo-{given.size}", "quick", given.epochs, None, given.device, size)
    pages = dataset.split_pages("train").tolist()
    with tempfile.TemporaryDirectory() as folder:
        # ultralytics insists on validating, so it gets one training page. The last epoch is kept.
        trainer = DetectorTrainer(config, dataset, Path(folder))
        trainer.fit(Run("demo", 1, pages, pages[:1], [], 0), Path(folder), lambda *_: None)
        save(Path(folder) / "run" / "weights" / "last.pt", size, dataset.classes, given.out)


def save(checkpoint: Path, image_size: int, classes: Sequence[str], out: Path) -> None:
    """Keep the weights, their image size and the classes' names, and none of this run's paths."""
    import torch
    import ultralytics

    network, settings = ultralytics.YOLO(checkpoint).model, {"task": "detect", "imgsz": image_size}
    network.args, network.pt_path = settings, None
    network.names = dict(enumerate(classes))
    network.yaml.pop("yaml_file", None)
    torch.save({"model": network.cpu().half(), "train_args": settings}, out)


if __name__ == "__main__":
    main()
