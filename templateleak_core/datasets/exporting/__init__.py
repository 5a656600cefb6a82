"""What the formats' writers share when they write a data set with new splits.

Start with `export.Export`, which every writer is given. `copying` moves the files that a writer
does not write itself.
"""
