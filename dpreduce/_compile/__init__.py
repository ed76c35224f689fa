"""From a user's operator to C++, and from C++ to SPIR-V modules, with their cache."""
