"""Keep a data set's templates in one file, and check new batches against it.

Start at `building.py` and `checking.py`. The stored format is in `records.py` and `file.py`.
"""
