"""From the site's labels to a new version of the model. docs/retraining.md explains it."""
