"""The one error that means "the input is at fault"."""


class InputError(ValueError):
    """Bad input. The message names the file, the column or row, and the mend."""
