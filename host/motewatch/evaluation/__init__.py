"""Judging a model by its int8 scores: `verdicts`, `metrics`, and their `report` and `page`."""
