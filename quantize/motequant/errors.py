"""The one error type for models that cannot be read, compiled or run."""


class ModelError(ValueError):
    """Its message names what is unsupported or damaged."""
