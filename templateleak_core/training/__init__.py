"""Train extractors and detectors on chosen pages. Only a job's process imports torch."""
