"""Work for child processes, which import it from here."""

import ctypes
import os
import re
from functools import cached_property

from templateleak_core.datasets.files import pdf_fields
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


def troubled_glance(page, opener):
    misbehave(page.file.replace("later", "crash"))
    return PageWords.of(Source.TEXT_LAYER, ["words"], [[0.1, 0.1, 0.2, 0.2]])


def crash(*arguments):
    misbehave("crash")


def crash_on_second_page(page, opener):
    misbehave("crash" * (page.position == 1))
    return page.position


class Model:
    @cached_property
    def loaded(self):
        return os.urandom(8)

    def __call__(self, item):
        print("noise")
        return 1 / item and self.loaded
