"""What is known to be true of each object: its redshift, its class, or another quantity."""

import re
from collections.abc import Collection

import numpy as np

from photoz.catalog.catalog import GALAXY, QUASAR, STAR, UNKNOWN
from photoz.catalog.columns.names import plain, twin_stem
from photoz.catalog.formats.table import Table
from photoz.catalog.photometry.fluxes import MARKERS, is_among
from photoz.catalog.photometry.measurements import first_values, holds_magnitudes
from photoz.core.errors import InputError
from photoz.core.quantity import REDSHIFT
from photoz.core.tables import Columns
from photoz.interface.options import NO_COLUMN, ReadOptions

STELLAR_REDSHIFT = 0.002  # 600 km/s
SPEED_OF_LIGHT = 299_792.458  # km/s

_TRUE_REDSHIFT = re.compile(
    r"(spec|spectro|true)?(z|redshift)(s|sp|spec|spectro|true|truth|helio)?|speczredshift"
)
_PHOTO_Z = re.compile(r"phot(o|ometric)?_?(z|redshift)|(z|redshift)_?ph|^z_(b|ml)$|dnf_z|bpz_z")
_VELOCITY = re.compile(r"^(cz|v|rv|hrv)|vel|km.?s")
# An active nucleus counts as a quasar, unless it is of a type whose light is its host's.
_LABELS = {
    GALAXY: r"g|gal|galaxy|galaxies|nlagn|agn_?2|type_?2_?agn|seyfert_?2|liner",
    STAR: r"s|stars?|stellar",
    QUASAR: r"q|qsos?|quasars?|agn|blagn|agn_?1|type_?1_?agn|seyfert_?1|blazar|bl_?lac",
    UNKNOWN: r"|unknown|unclassified|nan|null|none|na|n_a",
}


def find_redshift(table: Table, options: ReadOptions, taken: Collection[str] = ()) -> str | None:
    """The one column, besides those taken for photometry, that is named like a true redshift.

    Args:
        table: The table.
        options: The user's options. A column that `redshift` names is taken as it is.
        taken: The columns of the photometry.

    Returns:
        The column as the file spells it, or None. An estimate such as `Z_B` is never chosen.

    Raises:
        InputError: If there are several.
    """
    if options.redshift:
        return named_column(table, options.redshift)
    if table.clean:
        return "redshift" if table.has("redshift") else None
    present = {plain(column.name) for column in table.columns}
    names = [
        table.scalar(column.name)
        for column in table.columns
        if _is_true_redshift(twin_stem(plain(column.name), present) or column.name)
        and not column.width
        and column.name not in taken
    ]
    table.head(names)
    names = [name for name in names if not _is_a_band(table, name)]
    names = [name for name in names if not _holds_velocities(table, name)] or names
    if len(names) > 1:
        raise InputError(
            f"{table.name}: {' and '.join(names)} could each be the true redshift. "
            "Choose one with --redshift, or give --redshift=none."
        )
    return names[0] if names else None


def named_column(table: Table, name: str | None) -> str | None:
    """The column that an option names, as the file spells it; None for no name or 'none'."""
    return table.scalar(name) if name and name.lower() != NO_COLUMN else None


def has_truth(table: Table, options: ReadOptions) -> bool:
    """Whether a table has a column that the options name as a truth, or one of redshifts."""
    named = filter(None, (options.redshift, options.class_, options.quantity))
    return any(map(table.has, named)) or any(_is_true_redshift(x.name) for x in table.columns)


def photo_z_warnings(table: Table, redshift: str) -> list[str]:
    """A column called just z or redshift may be an estimate, in a file that has others."""
    estimates = [column.name for column in table.columns if _PHOTO_Z.search(plain(column.name))]
    if not estimates:
        return []
    return [f"{redshift} is taken as the true redshift, not {estimates[0]}: --redshift chooses"]


def is_redshift_name(name: str) -> bool:
    """Whether a column is named like a redshift, true or estimated."""
    return _is_true_redshift(name) or bool(_PHOTO_Z.search(plain(name)))


def redshift_scale(table: Table, name: str) -> float:
    """What turns a column into redshifts: 1/c if its unit or name says km/s, else 1.

    Raises:
        InputError: If it holds velocities, and nothing says so.
    """
    unit = re.sub(r"[ .^*]", "", table.find(name).unit.lower())
    large = _holds_velocities(table, name)
    if unit in ("km/s", "kms-1") or (large and _VELOCITY.search(name.lower())):
        return 1 / SPEED_OF_LIGHT
    if large:
        raise InputError(
            f"{table.name}: {name} holds values such as {np.median(first_values(table, name)):g}, "
            "which are like velocities in km/s and not redshifts. If so, rename it cz and give "
            "--redshift=cz. Else name another column, or give --redshift=none."
        )
    return 1.0


def read_redshifts(
    table: Table, chunk: Columns, name: str, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """`split_redshifts` of a column times its `redshift_scale`.

    Args:
        table: The table that the chunk is from.
        chunk: Some of its rows, as stored.
        name: The column.
        scale: 1, or 1/c for velocities.
    """
    if scale == 1:
        return split_redshifts(table.numbers(chunk, name))
    velocities = read_values(table, chunk, name)
    return split_redshifts(np.where(np.isin(velocities, (-1, -9)), np.nan, velocities * scale))


def is_redshift_marker(values: np.ndarray) -> np.ndarray:
    """Where a redshift stands for none: -1 and the like, 9.9, 9.99 and more nines, or over 20."""
    nines = (np.abs(values - 9.9) < 1e-5) | ((values > 9.98999) & (values < 10))
    return (values <= -0.09) | nines | (values > REDSHIFT.highest)


def split_redshifts(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Redshifts, with NaN for those that are missing, negative or a star's; and the stars' mask.

    A star's is within STELLAR_REDSHIFT of zero, on either side, as its velocity may be.
    """
    usable = (values >= STELLAR_REDSHIFT) & ~is_redshift_marker(values)
    return np.where(usable, values, np.nan), np.abs(values) < STELLAR_REDSHIFT


def read_labels(table: Table, chunk: Columns, name: str) -> np.ndarray:
    """A column of classes, in words, as int8 codes.

    Args:
        table: The table that the chunk is from.
        chunk: Some of its rows, as stored.
        name: The column. Its words may be in any letter case, and an empty cell is unknown.

    Raises:
        InputError: If a cell holds a number, or a word that is no known class.
    """
    words, rows = np.unique(np.ma.filled(chunk[name].astype(str), ""), return_inverse=True)
    codes = np.empty(len(words), np.int8)
    for index, word in enumerate(words.tolist()):
        found = [code for code, pattern in _LABELS.items() if re.fullmatch(pattern, plain(word))]
        if not found:
            raise InputError(
                f"{table.name}: the class column {name} holds {word[:40]!r}. Write each class as "
                "galaxy, star or quasar (or qso), and leave an unknown one empty."
            )
        codes[index] = found[0]
    return codes[rows]


def read_values(table: Table, chunk: Columns, name: str) -> np.ndarray:
    """A column of any quantity as float64, with NaN for empty cells, infinities and markers.

    Args:
        table: The table that the chunk is from.
        chunk: Some of its rows, as stored.
        name: The column.

    Raises:
        InputError: If a cell holds text.
    """
    values = table.numbers(chunk, name)
    return np.where(np.isfinite(values) & ~is_among(values, MARKERS), values, np.nan)


def _is_true_redshift(name: str) -> bool:
    return bool(_TRUE_REDSHIFT.fullmatch(plain(name).replace("_", "")))


def _is_a_band(table: Table, name: str) -> bool:
    """Whether a column called z holds magnitudes, or is among bare fluxes with errors."""
    if not re.fullmatch(r"z(_[12xy])?|z[sp]", plain(name)):
        return False
    values = first_values(table, name)
    values = values[(values > 0) & (values < 90)]
    if len(values) and np.median(values) > (10 if table.has("r") or table.has("i") else 16):
        return not _holds_velocities(table, name)
    return all(map(table.has, ("r", "i", "r_err", "z_err"))) and not holds_magnitudes(table, "r")


def _holds_velocities(table: Table, name: str) -> bool:
    """Whether most of the first values are too large for redshifts, and are not a few markers."""
    values = first_values(table, name)
    large = values[(values > 100) & ~is_among(-values, MARKERS)]
    return 2 * len(large) > len(values) and 2 * len(np.unique(large)) > min(len(large), 10)
