"""The data set formats: one module each, with its reader and its writer side by side.

To add a format, write a module with these three things, and list it in `registry.FORMATS`:

1. `select(root, files)` returns the files that are in the format, or an empty list.
2. `read(root, files, findings)` yields a `base.Reading` for each annotation file, or for each
   folder of one-page files. `builder.Builder` makes one from a page and a box at a time. Pass on
   what the files say: loading finds images and splits, and repairs or rejects bad boxes.
3. `FORMAT = base.Format(name, title, select, read)`.

A format with a file for each page needs no writer. If its files hold many pages, add a
`write(export)`. `image_folder` is the shortest example, and `funsd` shows both kinds.
"""
