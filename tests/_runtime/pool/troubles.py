"""Work for child processes, which import it from here."""

import ctypes
import os
import re
from functools import cached_property

from templateleak_core.datasets.formats import pdf_fields
from templateleak_core.datasets.words.page import PageWords, Source

read_fields = pdf_fields.read_fields


def misbehave(name):
    if "crash" in name:
        ctypes.string_at(0)
    if "hang" in name:
        re.match("(a+)+b", "a" * 99)  # It never lets go of the GIL.


def read_troubled(path):
    misbehave(path.name)
    with open(os.environ["READ_LOG"], "a") as log:
        print(path.name, file=log)
    return read_fields(path)


def troubled_glance(format_name, pages):
    misbehave(pages[0].file.replace("later", "crash"))
    corners = [[0.1, 0.1, 0.2, 0.2]]
    return [PageWords.of(Source.TEXT_LAYER, ["words"], corners)] * len(pages)


class Model:
    @cached_property
    def loaded(self):
        return os.urandom(8)

    def __call__(self, item):
        print("noise")
        return 1 / item and self.loaded
