"""Pick the ids and boxes out of a long list of COCO annotations, quicker than a parser can.

The text is known to be valid JSON, so this only finds where each value lies. It gives up on
anything unusual, which a parser then reads.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.compiled import kernel

Bytes = NDArray[np.uint8]

INTEGER_KEYS = ("id", "image_id", "category_id", "iscrowd")
_KEYS = (*INTEGER_KEYS, "bbox", "text")
_BBOX, _MISSING = len(INTEGER_KEYS), -1
_SPELLINGS = np.array([list(f'{key}"'.encode().ljust(12)) for key in _KEYS], np.uint8)
_QUOTE, _BACKSLASH, _COMMA, _SPACE, _ZERO, _NINE = b'"\\, 09'
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST = b"{}[]"
_SHORTEST_OBJECT = len('{"bbox":[0,0,0,0]}')


def scan(piece: memoryview) -> pa.Table | None:
    """Return the table that Arrow would parse from comma-separated objects, or None to give up."""
    text, capacity = np.frombuffer(piece, np.uint8), len(piece) // _SHORTEST_OBJECT + 2
    values = np.empty((len(INTEGER_KEYS), capacity), np.int64)
    digits, ends = np.empty(len(text), np.uint8), np.zeros(4 * capacity + 1, np.int32)
    count = _scan(text, _SPELLINGS, values, ends, digits) if len(text) < 2**31 else -1
    if count < 0:
        return None
    written = pa.StringArray.from_buffers(4 * count, pa.py_buffer(ends), pa.py_buffer(digits))
    try:
        numbers = written.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    boxes = pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32) * 4, numbers)
    columns = [pa.array(row.copy(), mask=row == _MISSING) for row in values[:, :count]]
    return pa.table([*columns, boxes, pa.nulls(count, pa.string())], _KEYS)


@kernel
def _scan(text: Bytes, spellings: Bytes, values: Ints, ends: Ints, digits: Bytes) -> int:
    """Return the number of objects, or -1 to give up.

    Fills `values`, with a row for each of `INTEGER_KEYS`. The boxes' numbers are copied to `digits`
    as text, and `ends` gets their offsets.
    """
    i, size, depth, count, numbers, used = 0, len(text), 0, 0, 0, 0
    key, expects_key = -1, False
    while i < size:
        byte = text[i]
        i += 1
        if byte <= _SPACE or byte == ord(":"):
            continue
        if byte == _COMMA:
            expects_key, key = depth == 1, key if depth > 1 else -1
        elif not depth:
            if byte != _OPEN:
                return -1
            depth, expects_key = 1, True
            for k in range(len(values)):
                values[k, count] = _MISSING
        elif byte == _QUOTE:
            start, escaped = i, False
            while i < size and text[i] != _QUOTE:
                escaped |= text[i] == _BACKSLASH
                i += 1 + (text[i] == _BACKSLASH)
            if i >= size or key >= 0 or (escaped and expects_key):
                return -1
            for k in range(len(spellings) if expects_key and i - start < 12 else 0):
                if spellings[k, i - start] == _QUOTE:
                    same = 0
                    while same < i - start and text[start + same] == spellings[k, same]:
                        same += 1
                    key = k if same == i - start else key
            i, expects_key = i + 1, False
        elif byte == _OPEN or byte == _OPEN_LIST:  # noqa: SIM109
            if key >= 0 and (key != _BBOX or depth > 1 or byte == _OPEN or numbers != 4 * count):
                return -1
            depth += 1
        elif byte == _CLOSE or byte == _CLOSE_LIST:  # noqa: SIM109
            depth, key = depth - 1, -1
            count += not depth
            if not depth and (numbers != 4 * count or byte != _CLOSE):
                return -1
        elif key >= 0:
            start = i - 1
            # The two closing brackets differ in one bit.
            while i < size and text[i] > _SPACE and text[i] != _COMMA and text[i] | 32 != _CLOSE:
                i += 1
            if key == _BBOX and depth == 2 and numbers < 4 * count + 4:
                for place in range(start, i):
                    digits[used] = text[place]
                    used += 1
                numbers += 1
                ends[numbers] = used
            elif key < _BBOX and i - start < 19:
                value = 0
                for place in range(start, i):
                    if not _ZERO <= text[place] <= _NINE:
                        return -1
                    value = 10 * value + text[place] - _ZERO
                values[key, count] = value
            else:
                return -1
    return -1 if depth else count
