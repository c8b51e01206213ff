"""The retraining loop: labels, new versions of the model, and drift. docs/retraining.md explains it."""
