"""Train extractors and detectors inside a job. Start with `session.py`."""
