"""Work for child processes, which import it from here."""

import ctypes
import os
import re
import threading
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


class Pipeline:
    """Says of each item whether another was prepared while it ran. Item 0 only starts it."""

    @cached_property
    def prepared(self):
        return [threading.Event() for _ in range(99)]

    def prepare(self, item):
        place = sum(event.is_set() for event in self.prepared)
        self.prepared[place].set()
        return item, place

    def __call__(self, prepared):
        item, place = prepared
        return item, item == 0 or self.prepared[place + 1].wait(20)


def prepare_badly(name):
    misbehave(name)
    return name


class Model:
    @cached_property
    def loaded(self):
        return os.urandom(8)

    def __call__(self, item):
        print("noise")
        return 1 / item and self.loaded
