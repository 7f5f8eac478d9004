import enum


class ErrorCode(enum.Enum):
    """What kind of thing went wrong. The numbers are those of oar/error.h."""

    INVALID_ARGUMENT = 0  # A program, feed, option or value breaks a rule.
    NOT_FOUND = 1  # A file, variable or weight is absent.
    UNSUPPORTED = 2  # Valid for Paddle, but oar has no such op, kernel or option.
    BAD_FILE = 3  # A file is damaged, or is not what it should be.
    IO = 4  # The system refused a read or a write.
    OUT_OF_MEMORY = 5  # Past max_memory, or the system has no more.
    DEVICE = 6  # A device is absent, or reported a failure.
    CANCELLED = 7  # Stopped by Session.cancel, or by its timeout.


class Error(RuntimeError):
    """What oar raises for a bad model, feed or option. A session still works afterwards."""

    def __init__(self, message: str, code: ErrorCode | int = ErrorCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = ErrorCode(code)
