"""The one error type for mistakes that a user can mend."""


class UserError(ValueError):
    """Names the cause and the remedy. The command line shows it without a traceback."""
