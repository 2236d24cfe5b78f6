"""Which columns hold the position on the sky, and reading those in degrees.

The unit is the user's, else the file's, else one that ends the column's name. Failing those it is
radians where the values show that. Else it is degrees, and the position records which other units
would fit.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from photoz.catalog.columns.names import by_short_name, plain
from photoz.catalog.formats.header import NULL
from photoz.catalog.formats.table import Table
from photoz.core.errors import InputError
from photoz.core.tables import Columns
from photoz.interface.options import NO_COLUMN, ReadOptions

# Best first, in lower case and without underscores.
_NAMES = (
    ("ra", "dec"), ("coordra", "coorddec"), ("raj2000", "decj2000"), ("raj2000", "dej2000"),
    ("raicrs", "deicrs"), ("alphaj2000", "deltaj2000"), ("alphawinj2000", "deltawinj2000"),
    ("targetra", "targetdec"), ("ramean", "decmean"), ("rastack", "decstack"), ("radeg", "decdeg"),
    ("radeg", "dedeg"), ("rightascension", "declination"), ("alpha", "delta"), ("ra", "decl"),
    ("ra2000", "dec2000"), ("ra", "de"), ("rarad", "decrad"), ("rahours", "dec"),
    ("rahours", "decdeg"),
)  # fmt: skip
_UNITS = {"deg": r"deg\w*", "rad": r"rad(ians?)?", "hours": r"h|hrs?|hours?|hourangle"}
_DEGREES = {"deg": 1.0, "rad": 180 / np.pi, "hours": 15.0}
# The largest right ascension and declination in each unit.
_RANGES = {"rad": (2 * np.pi, np.pi / 2), "hours": (24, 90)}
FEWEST_JUDGED = 10
SCANNED_ROWS, SCANNED_CHUNKS = 16_384, 64
_SEXAGESIMAL = re.compile(r"\s*([-+−]?)(\d+)[:hd°\s]+(\d+)[:m'\s]+(\d+\.?\d*)[s\"]?\s*")


@dataclass(frozen=True)
class Position:
    """Where a table keeps right ascension and declination.

    Attributes:
        columns: The two columns, as the file spells them.
        unit: "deg", "rad", or "hours" for a right ascension in hours beside degrees.
        doubts: If nothing gave the unit, the others that the values would also fit.
        is_inferred: Whether radians were told from the values, so that a later row may belie it.
    """

    columns: tuple[str, str]
    unit: str = "deg"
    doubts: tuple[str, ...] = ()
    is_inferred: bool = False

    def advice(self, unit: str) -> str:
        """The option that gives these columns a unit."""
        return f"--position={','.join(self.columns)},{unit}"


def find_position(table: Table, options: ReadOptions) -> Position | None:
    """The named columns, or else the first usual pair; with the unit that anything gives them.

    Args:
        table: The table.
        options: The user's options, of which `position` applies.

    Returns:
        None if the table has no such pair, or the user wants none.

    Raises:
        InputError: If a named column is missing.
    """
    if options.position == (NO_COLUMN,):
        return None
    columns = tuple(map(table.scalar, options.position[:2])) or _usual_columns(table)
    if not columns:
        return None
    position = Position((columns[0], columns[1]))
    if unit := "".join(options.position[2:]) or _stated_unit(table, columns[0]):
        return replace(position, unit=unit)
    sky = _first_positions(table, position)
    fits = _fitting_units(sky) if len(sky) and table.find(columns[0]).is_number else ()
    # Rubin's pipeline writes `coord_ra` in radians.
    if "rad" in fits and (plain(columns[0]) == "coord_ra" or _is_too_crowded(sky)):
        return replace(position, unit="rad", is_inferred=True)
    position = replace(position, doubts=fits)
    if "rad" in fits or fills_its_range(table, position):
        # A file that is sorted by right ascension begins with small values in any unit.
        with suppress(InputError):  # a faulty row is reported when it is read
            for chunk in islice(table.chunks(list(columns), rows=SCANNED_ROWS), SCANNED_CHUNKS):
                later = _fitting_units(read_positions(table, chunk, position, False))
                if not (fits := tuple(unit for unit in fits if unit in later)):
                    break
    return replace(position, doubts=fits)


def is_ambiguous(table: Table, position: Position) -> bool:
    """Whether positions are as likely to be in their doubtful unit as in degrees.

    In degrees, the whole range of radians is a two-thousandth of the sky. That of hours is a
    fifteenth, so hours are suspected only where the values fill it.
    """
    if "rad" in position.doubts:
        return len(np.unique(_first_positions(table, position), axis=0)) >= FEWEST_JUDGED
    return fills_its_range(table, position)


def fills_its_range(table: Table, position: Position) -> bool:
    """Whether the first rows cover the sky in their doubtful unit, as degrees hardly would.

    That takes ten rows that span 85% of its right ascensions and a sixth of its declinations.
    """
    if not position.doubts:
        return False
    sky, (right, top) = _first_positions(table, position), _RANGES[position.doubts[0]]
    return len(sky) >= FEWEST_JUDGED and bool((np.ptp(sky, axis=0) > (0.85 * right, top / 3)).all())


def read_positions(table: Table, chunk: Columns, position: Position, strict: bool) -> np.ndarray:
    """(rows, 2) in degrees; NaN where the file gives no place on the sky.

    Args:
        table: The table that the chunk is from.
        chunk: Some of its rows, as stored.
        position: Its columns and their unit.
        strict: False to give NaN for whatever is unusable, as a prediction wants.

    Raises:
        InputError: If `strict`, and a cell is no angle or shows that the unit is not radians.
    """
    scale = _DEGREES[position.unit]
    positions = np.empty((len(chunk[position.columns[0]]), 2))
    for axis, name in enumerate(position.columns):
        own = 1.0 if axis and position.unit == "hours" else scale
        if chunk[name].dtype.kind == "U":
            angles = [_angle(text, own, 1 if axis else 15) for text in chunk[name].tolist()]
            positions[:, axis] = np.array(angles, float)
        else:
            np.multiply(table.numbers(chunk, name), own, out=positions[:, axis])
    outside = ~((np.abs(positions[:, 0]) <= 360) & (np.abs(positions[:, 1]) <= 90))
    if outside.any():
        if strict and (fault := angle_fault(chunk, position, outside)):
            raise InputError(f"{table.name}: {fault}.")
        if (
            strict
            and position.is_inferred
            and (np.abs(positions[outside] / scale) < 90).all(1).any()
        ):
            raise InputError(
                f"{table.name}: the first positions fit radians, but later ones do not. If they "
                f"are degrees, give {position.advice('deg')}."
            )
        positions[outside] = np.nan
    return positions


def angle_fault(chunk: Columns, position: Position, rows: np.ndarray) -> str | None:
    """A message if one of these rows of a chunk, given as a mask, has text that is no angle."""
    for name in position.columns:
        for text in chunk[name][rows].tolist() if chunk[name].dtype.kind == "U" else ():
            if _angle(text, 1, 1) is None:
                return (
                    f"{name} holds {text[:40]}, which is no angle. Write it as in -27.5 or "
                    "-27:30:00, or do without positions by --position=none"
                )
    return None


def _fitting_units(sky: np.ndarray) -> tuple[str, ...]:
    """The units besides degrees within whose range all these positions, (rows, 2), lie."""
    return tuple(unit for unit, top in _RANGES.items() if not (np.abs(sky) > top).any())


def _is_too_crowded(sky: np.ndarray) -> bool:
    """Whether positions, taken as degrees, are denser than any image resolves.

    That is eight neighbours within 2 arcseconds, or 8 million objects a square degree. Radians
    seem 3,283 times as dense as they are, so any survey of over 2,500 a square degree is told.
    """
    points = np.unique(sky @ [1, 1j])
    if len(points) < 10 * FEWEST_JUDGED:
        return False
    distances = np.sort(np.abs(points[:: len(points) // 50, None] - points), axis=1)
    return bool(np.median(distances[:, 8]) < 2 / 3600)


def _usual_columns(table: Table) -> tuple[str, ...]:
    """The best named pair that holds angles; else one that does not, for reading to point out."""
    scalars = [x.name for x in table.columns if not x.width and x.dtype.kind in "fiuU"]
    names = by_short_name(scalars)
    pairs = [(names[ra], names[dec]) for ra, dec in _NAMES if ra in names and dec in names]
    pairs = [pair for pair in pairs if all(scalars.count(column) == 1 for column in pair)]
    for pair in pairs:
        numeric = all(table.find(column).is_number for column in pair)
        if numeric or len(_first_positions(table, Position(pair))):
            return pair
    return pairs[0] if pairs else ()


def _stated_unit(table: Table, column: str) -> str | None:
    """The unit of a right ascension, by the file's word or at the end of the column's name."""
    words = re.findall(r"[a-z]+", column.lower().removeprefix("ra"))
    for said in (table.find(column).unit.lower(), *words[-1:]):
        for unit, pattern in _UNITS.items():
            if re.fullmatch(pattern, said):
                return unit
    return None


def _first_positions(table: Table, position: Position) -> np.ndarray:
    """The usable ones among the first rows, taken as degrees. Zeros stand for no position."""
    try:
        sky = read_positions(table, table.head(position.columns), position, False)
    except InputError:
        return np.empty((0, 2))
    return sky[np.isfinite(sky[:, 0]) & sky.any(axis=1)]


def _angle(text: str, scale: float, sexagesimal_scale: float) -> float | None:
    """A number, or a text such as 10:00:28.6 or -02d12m21s, in degrees; None if it is neither."""
    if parts := _SEXAGESIMAL.fullmatch(text):
        size = int(parts[2]) + int(parts[3]) / 60 + float(parts[4]) / 3600
        return size * sexagesimal_scale * (-1 if parts[1] in ("-", "−") else 1)
    try:
        return float(text) * scale
    except ValueError:
        return np.nan if re.fullmatch(f"(?i)({NULL})?", text) else None
