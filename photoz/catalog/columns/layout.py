"""Giving every column of a table its role, before any row is read."""

from dataclasses import dataclass

from photoz.catalog.columns import truths
from photoz.catalog.columns.ids import find_id
from photoz.catalog.columns.markers import Marking, plan_markings
from photoz.catalog.columns.positions import Position, fills_its_range, find_position, is_ambiguous
from photoz.catalog.columns.surveys import Surveys
from photoz.catalog.cuts import Cut, parse_cut
from photoz.catalog.formats.table import Table
from photoz.catalog.needs import Needs
from photoz.catalog.photometry.bands import Photometry, plan_photometry
from photoz.catalog.photometry.request import Request
from photoz.core.errors import InputError
from photoz.interface.option_groups import PerRow
from photoz.interface.options import ReadOptions

_UNIT_NAMES = {"rad": "radians", "hours": "hours"}


@dataclass(frozen=True)
class Layout:
    """Each role's column, as the file spells it, or None. Dicts go from the user's spelling.

    Attributes:
        photometry: The bands.
        id: The ids.
        redshift: The true redshifts.
        redshift_scale: What turns that column into a redshift: 1, or 1/c for velocities.
        stellar: A clean catalogue's mask of stars, whose redshifts it holds as NaN.
        labels: The true classes.
        values: The quantity to learn.
        quantity: That column as the user spells it.
        weight: The weights, or an array of them.
        group: Labels of galaxies that share a fold.
        position: The place on the sky.
        extra: Further features.
        kept: Columns to carry through.
        cut: The rows to use.
        cut_columns: The cut's columns. Any other name in it is a clean one, such as mag_i.
        markings: How to tell the markers in those of the cut's columns that have any.
        is_target: Whether it was planned for a model, so that no unusable position is an error.
        warnings: What the user should hear about this reading.
    """

    photometry: Photometry
    id: str | None
    redshift: str | None
    redshift_scale: float
    stellar: str | None
    labels: str | None
    values: str | None
    quantity: str | None
    weight: str | PerRow | None
    group: str | None
    position: Position | None
    extra: dict[str, str]
    kept: dict[str, str]
    cut: Cut | PerRow | None
    cut_columns: dict[str, str]
    markings: dict[str, Marking]
    is_target: bool
    warnings: tuple[str, ...]

    @property
    def roles(self) -> dict[str, str | PerRow | None]:
        """The source of each column of a clean catalogue that is not photometry."""
        sky = dict(zip(("ra", "dec"), self.position.columns, strict=True)) if self.position else {}
        named = {"id": self.id, "redshift": self.redshift, "stellar": self.stellar}
        named |= {"class": self.labels, "group": self.group, **sky}
        return named | {"weight": self.weight}

    @property
    def columns(self) -> list[str]:
        """Every column that reading takes, once."""
        single = [name for name in (*self.roles.values(), self.values) if isinstance(name, str)]
        named = (*self.extra.values(), *self.kept.values(), *self.cut_columns.values())
        marks = (column for marking in self.markings.values() for column in marking.columns)
        return list(dict.fromkeys([*self.photometry.columns, *single, *named, *marks]))


def plan_layout(
    table: Table, options: ReadOptions, needs: Needs | None = None, *, bands: bool = True
) -> Layout:
    """Give a table's columns their roles.

    Args:
        table: The table. At most its first rows are read.
        options: What the user says of it.
        needs: What a model needs. Then no truth is sought unless it is named.
        bands: False to leave out the photometry, unless the cut needs it.

    Raises:
        InputError: If a column is missing, or the table could be read in more than one way.
    """
    request = Request(
        table, options, Surveys(options.survey, (x.name for x in table.columns)), needs
    )
    cut, weight = parse_cut(options.cut), options.weight or None
    in_cut = cut.columns if isinstance(cut, Cut) else ()
    derived = [name for name in in_cut if not table.has(name)]
    with_bands = bands or set(derived) - {"id", "redshift"}
    photometry = plan_photometry(request) if with_bands else Photometry()
    recorded = {} if needs else table.clean or {}
    quantity = options.quantity or recorded.get("quantity")
    values, warnings = truths.named_column(table, quantity), list(photometry.warnings)
    redshift, scale = None, 1.0
    if not options.spectra and (options.redshift or "redshift" in derived or not (needs or values)):
        redshift = truths.find_redshift(table, options, photometry.columns)
    if redshift:
        scale = truths.redshift_scale(table, redshift)
        warnings += [f"{redshift} is taken as a velocity in km/s, over c"] * (scale != 1)
        warnings += [] if options.redshift else truths.photo_z_warnings(table, redshift)
    position = find_position(table, options)
    if position and position.doubts:
        position = _weighed(
            table, position, warnings if bands else [], may_refuse=bands and not needs
        )
    cut_columns = {name: table.scalar(name) for name in in_cut if name not in derived}
    known = {values: Marking("number"), redshift: Marking("redshift" if scale == 1 else "number")}
    marked = {column: marking for column, marking in known.items() if column}
    layout = Layout(
        photometry=photometry,
        id=find_id(table, options, request.surveys),
        redshift=redshift,
        redshift_scale=scale,
        stellar=recorded.get("stellar") if redshift == "redshift" else None,
        labels=truths.named_column(table, options.class_ or recorded.get("class")),
        values=values,
        quantity=quantity if values else None,
        weight=table.scalar(weight) if isinstance(weight, str) else weight,
        group=table.scalar(options.group) if options.group else None,
        position=position,
        extra={name: table.scalar(name) for name in (needs.extra if needs else options.extra)},
        kept={name: table.scalar(name) for name in options.keep},
        cut=cut,
        cut_columns=cut_columns,
        markings=plan_markings(request, photometry, list(cut_columns.values()), marked),
        is_target=bool(needs),
        warnings=tuple(warnings),
    )
    _check_names(table, layout, options)
    return layout


def _weighed(
    table: Table, position: Position, warnings: list[str], *, may_refuse: bool
) -> Position | None:
    """A position whose unit is in doubt: refused if it is ambiguous, else pointed out.

    A target's or a truth's positions change no PDF, so they are not refused. They are left out if
    they can hardly be degrees.
    """
    unit = position.doubts[0]
    doubt = f"{' and '.join(position.columns)} have no unit, and fit {_UNIT_NAMES[unit]}"
    if may_refuse and is_ambiguous(table, position):
        raise InputError(
            f"{table.name}: {doubt}. Give {position.advice(unit)}, or {position.advice('deg')}."
        )
    if fills_its_range(table, position):
        warnings.append(f"{doubt}, so they are left out: {position.advice(unit)} converts them")
        return None
    if unit == "rad":
        warnings.append(f"{doubt}, but are taken as degrees: {position.advice(unit)} converts them")
    return position


def _check_names(table: Table, layout: Layout, options: ReadOptions) -> None:
    """Refuse a carried column whose name the catalogue gives to another, which would hide it."""
    own = {"id": "the row numbers"} | {name: x for name, x in layout.roles.items() if x}
    own |= {"redshift": options.spectra} if options.spectra else {}
    carried = [("--keep", layout.kept), ("--extra", layout.extra)]
    carried += [("--quantity", {layout.quantity: str(layout.values)})] if layout.quantity else []
    for option, columns in carried:
        for name, column in columns.items():
            if (source := own.get(name, column)) != column:
                raise InputError(
                    f"{table.name}: {option} has {name}, but the output's {name} comes "
                    f"from {source}, and would take its place. Rename the column, or drop it."
                )


def check_clean_names(layout: Layout) -> None:
    """Raise InputError if a clean catalogue's own bands would hide a carried column.

    A band's own column may be kept under such a name, as the clean one then stands for it.
    """
    own: dict[str, str | None] = {}
    for band in layout.photometry.bands:
        own |= {f"{word}_{band.name}": band.value for word in ("mag", "flux")}
        own |= {f"{word}err_{band.name}": band.error for word in ("mag", "flux")}
    for name, column in (layout.extra | layout.kept).items():
        if own.get(name, column) != column and not layout.photometry.clean:
            raise InputError(
                f"A clean catalogue has a {name} of its own, which would take the place of the "
                "file's. Rename the column, or drop it from --keep and --extra."
            )


def check_same_layout(first_name: str, first: Layout, name: str, layout: Layout) -> None:
    """Raise InputError unless two files of one catalogue are read alike.

    They may differ in format, in column order and in having positions.

    Args:
        first_name: The file that set the layout.
        first: That layout.
        name: A later file, whose columns are not the same.
        layout: Its own layout.
    """
    expected, found = _meaning(first), _meaning(layout)
    for what, value in found.items():
        if value != expected[what]:
            raise InputError(
                f"{name} and {first_name} differ in {what} ({value} and {expected[what]}). "
                "Give options that read them alike, or run them apart."
            )


def _meaning(layout: Layout) -> dict[str, object]:
    return {
        "their bands": ",".join(layout.photometry.band_names),
        "their kind of photometry": layout.photometry.kind,
        "being dereddened": layout.photometry.dereddened,
        "having ids": bool(layout.id),
        "having redshifts": bool(layout.redshift),
        "having classes": bool(layout.labels),
        "their quantity": layout.quantity,
    }
