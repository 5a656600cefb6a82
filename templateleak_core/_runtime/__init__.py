"""The workspace, caches, worker processes, jobs and errors. It knows nothing of documents."""

__version__ = "0.2.0"
