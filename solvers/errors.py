"""What the mathematics raises."""


class InputError(ValueError):
    """The message says what is wrong, where, and how to mend it."""


class LimitError(InputError):
    """The input is well formed, but larger than a stated limit."""


class InternalError(RuntimeError):
    """Two proofs contradict each other, so phistar is at fault and its number must not be used."""
