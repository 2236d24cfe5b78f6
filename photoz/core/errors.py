"""The one error that means "the input is at fault", and how messages spell options.

A message is written once, with options as flags: `--zero-point`, or `--zero-point=31.4` with a
value. The command line shows those as flags. Python and configs show them as keywords.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Text in backticks is a whole command, and is left as it is.
_FLAG = re.compile(r"`[^`]*`|(?<![^\s(])--([a-z][\w.-]*\w)(?:=('[^']*'|\S*[^\s.,:;)]))?")
_shows_flags = False


class InputError(ValueError):
    """Bad input. The message names the file, the column or row, and the mend."""

    def __str__(self) -> str:
        return spell_options(super().__str__())


def require(condition: object, part: str) -> None:
    """Check a stored array before a compiled kernel, which checks no bounds, relies on it.

    Raises:
        InputError: If `condition` is false. The message calls what is malformed `part`.
    """
    if not condition:
        raise InputError(f"{part} is malformed")


def flag(name: str) -> str:
    """An option's keyword as a flag: `zero_point` is `--zero-point`, and `class_` is `--class`."""
    return "--" + re.sub(r"class_$", "class", name).replace("_", "-")


def spell_options(message: str) -> str:
    """A message with its options spelt as the user gives them: as flags or as keywords."""

    def spell(match: re.Match[str]) -> str:
        name, value = match.groups()
        if not name:
            return match[0]
        if _shows_flags:
            return match[0].replace("=", " ", 1)
        keyword = "class_" if name == "class" else name.replace("-", "_")
        if value and not re.fullmatch(r"'.*'|-?[\d.]+", value):
            value = repr(value)
        return f"{keyword}={value}" if value else f"`{keyword}`"

    return _FLAG.sub(spell, message)


@contextmanager
def showing_flags() -> Iterator[None]:
    """Spell options as flags, on every thread, while a command runs."""
    global _shows_flags
    _shows_flags = True
    try:
        yield
    finally:
        _shows_flags = False
