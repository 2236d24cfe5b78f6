"""Finding the column names and the delimiter among a text file's titles and comments."""

import csv
import re
from dataclasses import dataclass
from itertools import product, takewhile

DELIMITERS = ("\t", ";", ",", "|", " ")
TITLE_LINES = 30
EXCEL_ERROR = r"#N/A|#[A-Z/0]+[!?]"
NULL = rf"nan|null|none|na|n/a|<na>|\\n|-+|{EXCEL_ERROR}"

_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)([ed][-+]?\d+)?|nan|inf)", re.IGNORECASE)
_TYPED = re.compile(r"#?\s*([A-Z]{1,3}:[^;:]+;\s*)+[A-Z]{1,3}:[^;:]+;?\s*")
_RULE = re.compile(r"(?=.*--)[-=+|,;\s]*")
_UNIT = re.compile(r"\W*(mag|deg|[nmu]?Jy|nanomagg(y|ies))\W*")


@dataclass(frozen=True)
class Header:
    names: list[str]
    delimiter: str
    lines: int  # before the first row of data


def find_header(lines: list[str]) -> Header:
    """The names are on the line above the numbers that has as many fields, and most words."""
    filled = [n for n, line in enumerate(lines) if line.strip() and not _is_comment(line)]
    found = []
    for number, delimiter in product(filled[:TITLE_LINES], DELIMITERS):
        fields = split(lines[number], delimiter)
        if len(fields) > 1 and any(map(_NUMBER.fullmatch, fields)):
            widths = {len(fields), len(fields) - (fields[-1] == "")}  # it may end in a delimiter
            found += [_header_above(lines[:number], delimiter, width) for width in widths]
    # A title can pass for a small table, so the widest wins.
    widest = max(filter(None, found), key=lambda header: len(header.names), default=None)
    return widest or _header_alone(lines)


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [field.strip() for field in fields]


def _is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith("#")


def _names(line: str, delimiter: str) -> list[str]:
    if _TYPED.fullmatch(line):  # ANNZ2's, as in F:MAG_U;F:MAGERR_U;D:Z
        return [item.split(":")[1].strip() for item in line.strip().rstrip(";").split(";")]
    return split(line.lstrip(" ").lstrip("#"), delimiter)


def _words(names: list[str]) -> int:
    """How many distinct names there are; none if this is a row of numbers."""
    if any(map(_NUMBER.fullmatch, names[1:])):
        return 0
    return len({name for name in names if name and not re.fullmatch(NULL, name, re.IGNORECASE)})


def _header_above(lines: list[str], delimiter: str, width: int) -> Header | None:
    candidates = [
        (_words(names), number, names)
        for number, line in enumerate(lines)
        if len(names := _names(line, delimiter)) == width and not _is_decoration(line, delimiter)
    ]
    words, number, names = max(candidates, default=(0, 0, []))
    if words < 2:
        return None
    below = takewhile(lambda line: _is_decoration(line, delimiter), lines[number + 1 :])
    return Header(names, delimiter, number + 1 + len(list(below)))


def _is_decoration(line: str, delimiter: str) -> bool:
    """Whether this is a row of units or dashes, as VizieR puts under the names."""
    fields = split(line, delimiter)
    units = sum(bool(_UNIT.fullmatch(field)) for field in fields)
    return (units > 1 and not any(map(_NUMBER.fullmatch, fields))) or bool(_RULE.fullmatch(line))


def _header_alone(lines: list[str]) -> Header:
    """The header of a table that has no rows."""
    filled = [number for number, line in enumerate(lines) if line.strip()]
    if filled and all(_is_comment(lines[number]) for number in filled[:-1]):
        for delimiter in DELIMITERS:
            names = _names(lines[filled[-1]], delimiter)
            if _words(names) > 1:
                return Header(names, delimiter, len(lines))
    raise ValueError("it has no line of column names above rows with as many values")
