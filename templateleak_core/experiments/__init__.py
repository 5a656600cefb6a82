"""Run and train models, so that `scoring` has predictions to score.

`evaluate.py` is the public entry point. Everything that runs a model is a background job, whose
process starts in `worker.py`. `models/` has the jobs that predict, `training/` trains extractors
and detectors, and `study/` retrains a model to measure what shared templates are worth.

Jobs store their msgspec records: to change a field of one, add a step to `jobs.MIGRATIONS`.
"""
