"""Turn a path into a `Dataset`, by the steps that every format shares.

Start at `load.py`, which runs them in order: recognise the format, read the files, find each page's
image and size, repair the boxes, assign documents and splits, merge classes, and report duplicates.
"""
