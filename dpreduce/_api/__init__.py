"""The public functions: arguments and arrays in, results out."""
