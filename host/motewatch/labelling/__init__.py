"""Choosing records for an operator to label, and taking the answers. docs/retraining.md explains it."""
