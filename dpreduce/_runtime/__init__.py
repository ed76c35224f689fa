"""Devices, modules, launches and memory. The `cpu_*` modules work around the CPU driver."""
