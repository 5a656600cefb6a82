"""What every other package runs on. Nothing here knows about documents.

`workspace` and `cache` keep things on disk, `compiled` runs numeric loops on threads, `pool` reads
files in child processes, and `jobs` runs long work in the background.
"""

__version__ = "0.2.0"
