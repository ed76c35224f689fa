"""NumPy's answers, to check results against. Never a fallback."""
