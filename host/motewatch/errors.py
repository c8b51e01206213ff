"""The one error type for mistakes that the user can mend."""


class UserError(ValueError):
    """Its message names the cause and the fix. The command line prints it without a traceback."""
