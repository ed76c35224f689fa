"""What `python -m dpreduce bench` and the project's full benchmarks have in common."""
