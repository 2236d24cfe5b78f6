"""CSV and whitespace-separated text, streamed. pyarrow parses it, and refuses ragged rows.

Each line is one row. A block of lines that gives another number of rows has a quote that runs
over the end of a line, and is mended or refused.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from photoz.catalog.formats.header import EXCEL_ERROR, NULL, HeaderError, find_header
from photoz.catalog.formats.streams import open_text
from photoz.catalog.formats.table import (
    HEAD_ROWS,
    Table,
    UnreadableError,
    arrow_values,
    check_column_count,
    describe_field,
    reading,
)
from photoz.core.errors import InputError
from photoz.core.tables import Columns

BLOCK_CHARACTERS = 1 << 22
HEAD_CHARACTERS = 1 << 20
MAX_LINE = 2_000_000  # characters
HEADER_LINES = 25_000
HEADER_CHARACTERS = 4_000_000
FOOTER_LINES = 10

_NOT_A_ROW = re.compile(rf'\n(?:[ \t]*(?!{EXCEL_ERROR})#[^\n]*|[ \t,;|"]*)(?=\n)'.encode())
_SUMMARY = re.compile(
    rb'(?i)[ \t,;|"]*((grand |sub)?totals?|sum|mean|average|median|count)[ \t,;|":]'
)
_INTEGERS = (pa.int64(), pa.uint64())
_LONE_QUOTE = "\x1f"  # stands for one while its line is parsed


def open_tables(path: Path, names: tuple[str, ...] = ()) -> dict[str, Table]:
    """The one table of a text file. `names` are its columns', in place of any header."""
    return {"": TextTable(path, names)}


class TextTable(Table):
    """A text table, whose columns get their types from its first rows.

    Args:
        path: The file, which may be gzipped.
        names: Its columns' names, in place of any header.

    Raises:
        InputError: If it has no header, or a line or the header is past its limit.
    """

    def __init__(self, path: Path, names: tuple[str, ...] = ()) -> None:
        self.path = path
        with open_text(self.path) as file:
            lines = self._first_lines(file)
        try:
            self._header = find_header(lines, names)
        except HeaderError as error:
            raise UnreadableError(f"{path} {error}.") from None
        width = len(self._header.names)
        check_column_count(str(path), width)
        first = next(self._blocks(list(range(width)), HEAD_CHARACTERS), None)
        self._first = first or [pa.nulls(0, pa.string())] * width
        self._types = list(map(self._infer, self._first))
        self._first = [pa.concat_arrays([text[:HEAD_ROWS]]) for text in self._first]
        columns = [
            describe_field(pa.field(name, kind), unit=self._header.units.get(name, ""))
            for name, kind in zip(self._header.names, self._types, strict=True)
        ]
        super().__init__(str(path), columns, None if first else 0)
        self.seekable = False

    def _first_lines(self, file: TextIO) -> list[str]:
        """The comments at the top, and enough of what follows to tell titles from rows."""
        lines: list[str] = []
        size = plain = 0
        while plain < 40 and (line := self._line(file)):
            lines.append(line.rstrip("\n"))
            size, plain = size + len(line), plain + (line.strip()[:1] not in "#!%")
            if len(lines) > HEADER_LINES or size > HEADER_CHARACTERS:
                if plain > 1:
                    break
                raise InputError(
                    f"{self.path} has a header over the limit of {HEADER_LINES:,} lines and "
                    f"{HEADER_CHARACTERS:,} characters: remove its comments."
                )
        return lines

    def _line(self, file: TextIO) -> str:
        """The rest of the current line."""
        if len(line := file.readline(MAX_LINE)) == MAX_LINE:
            raise InputError(
                f"{self.path} has a line over the limit of {MAX_LINE:,} characters: export only "
                "the columns that are needed."
            )
        return line

    def _read(self, names: list[str], start: int, stop: int | None, rows: int) -> Iterator[Columns]:
        indices = list(map(self._header.names.index, names))
        for block in self._blocks(indices, BLOCK_CHARACTERS):
            parsed = list(map(self._parse, block, indices))
            for first in range(0, len(block[0]), rows):
                yield {
                    name: arrow_values(values[first : first + rows], self.columns[index])
                    for name, index, values in zip(names, indices, parsed, strict=True)
                }

    def _read_head(self, names: Iterable[str]) -> Columns:
        indices = {name: self.columns.index(self.find(name)) for name in names}
        with reading(self.name):
            parsed = {
                name: self._parse(self._first[index], index) for name, index in indices.items()
            }
            return {name: arrow_values(parsed[name], self.find(name)) for name in indices}

    def _blocks(self, indices: list[int], size: int) -> Iterator[list[pa.Array]]:
        """The text of some columns, in blocks of whole lines."""
        last = b""
        with open_text(self.path) as file:
            for _ in islice(file, self._header.lines):
                pass
            while text := file.read(size) + self._line(file):
                for _ in range(20 if '"' in text and text.count('"') % 2 else 0):
                    text += (line := self._line(file))  # a quoted cell may go on in the next lines
                    if line.count('"') % 2:
                        break
                if data := _only_rows(text.encode()):
                    yield self._split(last := data, indices)
        self._check_footer(last)

    def _check_footer(self, block: bytes) -> None:
        """Refuse a row of totals or means at the end of the last block, as spreadsheets add.

        A word that starts several rows is a column's value, and no such label.
        """
        for line in block.rsplit(b"\n", FOOTER_LINES + 1)[-FOOTER_LINES - 1 :]:
            if (label := _SUMMARY.match(line)) and (b"\n" + block).count(b"\n" + label[0]) == 1:
                raise InputError(
                    f"{self.path} ends with a row labelled {label[1].decode()}, which sums up the "
                    "others and is no galaxy: delete it, or start its line with #."
                )

    def _split(self, data: bytes, indices: list[int]) -> list[pa.Array]:
        """Some columns of a block of rows, as text."""
        delimiter, width = self._header.delimiter, len(self._header.names)
        if b'"' not in data:
            return _split(data, delimiter, width, indices)
        try:
            block = _split(data, delimiter, width, indices)
            last = data[data.rfind(b"\n", 0, -1) + 1 :]
            if len(block[0]) == data.count(b"\n") and last.count(b'"') % 2 == 0:
                return block
        except pa.ArrowInvalid:
            pass
        lines = _with_one_line_a_row(f"\n{data.decode()}", delimiter, width)
        block = _split("\n".join([*lines, ""]).encode(), delimiter, width, indices)
        if len(block[0]) != len(lines):
            line = next((line for line in lines if line.count('"') % 2), lines[0])
            raise ValueError(f"a quote is never closed in the row {line[:100]}")
        return [pc.replace_substring(column, _LONE_QUOTE, '"') for column in block]

    def _infer(self, text: pa.Array) -> pa.DataType:
        """A column's type, from its first rows. Digits led by a zero are a label, not a number."""
        text = _tidy(text)
        if text.null_count == len(text):
            return pa.float64()
        if pc.any(pc.match_substring_regex(text, r"^0(\d+$|[xX])")).as_py():
            return pa.string()
        whole = pc.all(pc.match_substring_regex(text, r"^-?\d+$")).as_py()
        kinds = _INTEGERS if whole else (pa.float64(), pa.bool_())
        return next((kind for kind in kinds if self._cast(text, kind) is not None), pa.string())

    def _parse(self, text: pa.Array, index: int) -> pa.Array:
        """A column in its type. Later rows may need a wider one than the first did: 99, 22.5."""
        kind = self._types[index]
        if kind == pa.string():
            return pc.ascii_trim_whitespace(text)
        if (plain := _try_cast(text, kind)) is not None:
            return plain
        text = _tidy(text)
        for wider in (*_INTEGERS, pa.float64()) if kind in _INTEGERS else (kind,):
            if (values := self._cast(text, wider)) is not None:
                return values
        return text

    def _cast(self, text: pa.Array, kind: pa.DataType) -> pa.Array | None:
        """Text as a type, if all of it is one. Floats may be Fortran's, or have a decimal comma."""
        values = _try_cast(text, kind)
        if values is not None or kind != pa.float64():
            return values
        text = pc.replace_substring(text, "−", "-")
        text = pc.replace_substring_regex(text, r"(\.\d*)[dD]([-+]?\d+)$", r"\1e\2")
        text = pc.replace_substring_regex(text, r"(\.\d+)([-+]\d\d\d)$", r"\1e\2")
        if self._header.delimiter in ";\t":
            text = pc.replace_substring(text, ",", ".")
        return _try_cast(text, kind)


def _only_rows(data: bytes) -> bytes:
    """Whole lines, each with its end, but for comments and those whose every cell is empty."""
    codes = np.frombuffer(data, np.uint8)
    starts = np.r_[codes[:1], codes[1:][codes[:-1] == ord("\n")]]
    if data.endswith(b"\n") and not np.isin(starts, list(b' \t,;|"#\n')).any():
        return data  # as most blocks are, and this is several times faster than the pattern
    return _NOT_A_ROW.sub(b"", b"\n" + data + b"\n")[1:]


def _split(data: bytes, delimiter: str, width: int, indices: list[int]) -> list[pa.Array]:
    """Some columns of a block, as text. Raises ArrowInvalid for a row of another width."""
    data = _single_spaced(data) if delimiter == " " else data
    try:
        return _parse_csv(data, delimiter, width, indices)
    except pa.ArrowInvalid:
        return _parse_csv(
            _without_stray_delimiters(data, delimiter, width), delimiter, width, indices
        )


def _parse_csv(data: bytes, delimiter: str, width: int, indices: list[int]) -> list[pa.Array]:
    labels = [str(index) for index in range(width)]
    wanted = [labels[index] for index in indices]
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=labels, use_threads=False, block_size=len(data)),
        csv.ParseOptions(delimiter=delimiter),
        csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())),
    )
    return [column.combine_chunks() for column in table.columns]


def _with_one_line_a_row(text: str, delimiter: str, width: int) -> list[str]:
    """A block's lines, with quoted cells of several lines joined, and lone quotes set aside.

    What lies between two quotes is a cell only if it has too few delimiters to hold a row's end
    and the next one's start.
    """
    edge = r"[ \t]" if delimiter == " " else re.escape(delimiter)

    def joined(cell: re.Match[str]) -> str:
        fields = len(cell[0].split()) - 1 if delimiter == " " else cell[0].count(delimiter) + 1
        return cell[0].replace("\n", " ") if fields < width else cell[0]

    text = re.sub(rf'(?<={edge}|\n)"(?:[^"]|"")*+"(?={edge}|\n)', joined, text)
    lines = text.strip("\n").split("\n")
    return [line.replace('"', _LONE_QUOTE) if line.count('"') == 1 else line for line in lines]


def _without_stray_delimiters(data: bytes, delimiter: str, width: int) -> bytes:
    """A row may end in delimiters after its last field."""
    mark = re.escape(delimiter)
    field = f'(?:"[^"\\n]*+"|[^{mark}\\n]*+)'
    row = f"(?m)^((?:{field}{mark}){{{width - 1}}}{field})(?:{mark} *)+$"
    return re.sub(row.encode(), rb"\1", data)


def _try_cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        text[:1].cast(kind)  # a cast that fails in every row is slow
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _tidy(text: pa.Array) -> pa.Array:
    """Cells without padding, and with nulls for the usual spellings of an empty one."""
    text = pc.utf8_trim(text, ' \t"\xa0')
    return pc.if_else(
        pc.match_substring_regex(text, f"(?i)^({NULL})?$"), pa.nulls(len(text), text.type), text
    )


def _single_spaced(data: bytes) -> bytes:
    """Lines with one space between fields and none at their ends. Quoted spaces stay."""
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    space = codes == ord(" ")
    if b'"' in data:
        space &= ~np.logical_xor.accumulate(codes == ord('"'))
    repeated = space & np.roll(space | (codes == ord("\n")), 1)
    return codes[~repeated].tobytes().replace(b" \n", b"\n")
