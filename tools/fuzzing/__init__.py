"""The targets of `tools/fuzz.py`. Each has `prepare(folder)`, which returns the function that tries one case."""
