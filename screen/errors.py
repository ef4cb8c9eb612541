"""The exceptions that users are meant to read."""


class InputError(ValueError):
    """Bad input or settings. The message names the file, the cause and the next step.

    The command line prints the message alone and exits with status 2.
    """


class RunError(RuntimeError):
    """The work stopped part of the way, through no fault of the input. What is finished is kept.

    The command line prints the message alone and exits with status 1.
    """


class UnreadableImages(Exception):
    """An import or a detection finished, but without some images. The command line exits with status 3."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join([f"{len(self.problems)} of the images could not be read:", *self.problems[:10]])
