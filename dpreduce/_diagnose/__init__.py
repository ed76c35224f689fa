"""The commands of `python -m dpreduce`."""
