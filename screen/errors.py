"""The one exception that users are meant to read."""


class InputError(ValueError):
    """Bad input or settings. The message names the file, the cause and the next step.

    The command line prints the message alone and exits with status 2.
    """
