"""The jobs that run a detector, the title detector or a lookup baseline. See `predictor.py`."""
