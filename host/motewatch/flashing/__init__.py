"""Putting the firmware, keys and a model on a board, so that it runs the old set or the new."""
