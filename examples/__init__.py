"""Programs that use dpreduce. Run one with `python -m examples.NAME`."""
