"""Users' own reductions: traced from Python or written in C++, then compiled and cached."""
