"""Scripts that measure speed and accuracy. Run one with `python -m benchmarks.NAME`."""
