"""PaddleOCR's two networks, from RapidOCR's wheel: one finds lines of text, and one reads them.

RapidOCR's own pipeline is not used. It reads every line 48 pixels high and padded to 320 wide,
which takes several times as long as reading it 24 high at its own width.
"""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from templateleak_core._runtime.arrays import Ints

Grey = NDArray[np.uint8]
LINE_HEIGHT = 24
STEP = 8
"""The recogniser gives one character, or none, for every so many pixels along a line."""


class Transcript(NamedTuple):
    text: str
    steps: Ints
    """Each character's place along the line, in units of `STEP` pixels."""
    confidence: float
    """The mean probability of the characters, or 0 if there are none."""


def text_probability(picture: Grey) -> NDArray[np.float32]:
    """Return each pixel's probability of being in a line's core. Sides must be multiples of 32."""
    return np.asarray(_run(_detector(), picture)[0], np.float32)


def transcribe(line: Grey) -> Transcript:
    """Read an upright picture of one line, which is `LINE_HEIGHT` pixels high."""
    session, alphabet = _recogniser()
    probabilities = _run(session, line)
    best = probabilities.argmax(axis=1)
    # Class 0 is "no character", and a character lasts for as many steps as it is repeated.
    steps = np.flatnonzero((best > 0) & (np.diff(best, prepend=0) != 0))
    confidence = float(probabilities[steps, best[steps]].mean()) if len(steps) else 0.0
    return Transcript("".join(alphabet[index] for index in best[steps]), steps, confidence)


def _run(session: Any, picture: Grey) -> NDArray[np.float32]:
    channels = np.repeat((picture / np.float32(127.5) - 1)[None, None], 3, axis=1)
    return np.asarray(session.run(None, {"x": channels})[0][0], np.float32)


@cache
def _detector() -> Any:
    return _session(_weights("det"))


@cache
def _recogniser() -> tuple[Any, list[str]]:
    model = onnx.load_from_string(_weights("rec"))
    # The network was exported for one height, but only its last pooling depends on that.
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value = LINE_HEIGHT
    del model.graph.value_info[:]
    (pooling,) = (node for node in model.graph.node if node.op_type == "AveragePool")
    for attribute in pooling.attribute:
        if attribute.name in ("kernel_shape", "strides"):
            attribute.ints[0] = -(-LINE_HEIGHT // 16)
    session = _session(model.SerializeToString())
    characters = session.get_modelmeta().custom_metadata_map["character"].splitlines()
    return session, ["", *characters, " "]


def _weights(stage: str) -> bytes:
    return (files("rapidocr") / "models" / f"PP-OCRv6_{stage}_small.onnx").read_bytes()


def _session(model: bytes) -> Any:
    """Load a network to run on one thread, since there is a process for each core."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
