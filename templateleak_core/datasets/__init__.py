"""Data sets: from the user's files to a `Dataset`, and back to files with new splits.

Start with `dataset.py`, the type that everything downstream reads, and `loading/load.py`, which
builds it. `formats` has each format's reader and writer, `files` decodes the kinds of file that
formats share, `exporting` supports the writers, `words` finds a page's words, and `demo` draws
the demo data set.
"""
