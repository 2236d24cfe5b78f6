"""Grouping a table's measurements into families: sets of bands of one kind of photometry.

Columns with a known band and the same qualifiers form a set. A smaller set, or a column with an
unknown band, joins a larger one if it is spelt like it, names no other method, and does not just
measure its bands again. A band's name is what is left of its column's name without the words that
the whole family shares.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from photoz.catalog.columns.names import has_other_role, method_of, plain
from photoz.catalog.formats.table import Table
from photoz.catalog.photometry.measurements import (
    Measurement,
    first_values,
    holds_magnitudes,
    is_element,
)
from photoz.core.errors import InputError
from photoz.filters.instruments import blue_to_red, is_instrument_name, resembles_band

NAME_THEM = "name the columns with --bands and --magnitudes (or --fluxes) and --errors"

# A single letter with no error is a coordinate or an axis, if the table has its partner.
_PARTNERS = {"y": ("x",), "b": ("l", "a"), "v": ("w",), "j": ("x",), "k": ("x",)}


@dataclass(frozen=True)
class Family:
    """Bands that were measured alike.

    Attributes:
        kind: How, such as "auto"; empty if the names do not say.
        members: Each band's measurement.
        rivals: For any band that two columns could equally be, the second column.
    """

    kind: str
    members: Mapping[str, Measurement]
    rivals: Mapping[str, str] = field(default_factory=dict)

    @property
    def method(self) -> str:
        """The kind, as training sets and targets are compared."""
        return method_of(self.kind)

    @cached_property
    def first(self) -> Measurement:
        """The measurement that stands for the family: the bluest whose name has its kind."""
        ordered = [self.members[band] for band in blue_to_red(self.members)]
        kind = set(self.kind.split("_"))
        return next((each for each in ordered if kind <= set(each.name.words)), ordered[0])

    @property
    def letters(self) -> set[str]:
        """The bands, without their instruments."""
        return _letters(self.members.values())

    @property
    def has_errors(self) -> bool:
        """Whether any band has an error."""
        return any(each.error for each in self.members.values())


def find_families(table: Table, measurements: list[Measurement], *, fluxes: bool) -> list[Family]:
    """Every family of two or more bands.

    Args:
        table: The table, whose first rows settle what names leave open.
        measurements: Its candidate columns.
        fluxes: Whether the user expects fluxes, so that bare names with no errors may be those.

    Raises:
        InputError: If a bare `z` may be the redshift.
    """
    sets: dict[tuple, list[Measurement]] = {}
    for each in measurements:
        name = each.name
        if name.label and _may_be_light(table, each):
            key = name.qualifiers if name.band else each.value
            sets.setdefault((key, *_state(each)), []).append(each)
    settled = filter(None, (_settled(table, members, fluxes) for members in sets.values()))
    hosts: list[tuple[list[Measurement], list[Measurement]]] = []
    for members in sorted(settled, key=_precedence):
        joined = [guests for own, guests in hosts if _may_join(table, members, own)]
        for guests in joined:
            guests += members
        if not joined and (members[0].name.band or _is_unknown_band(members[0])):
            hosts.append((members, []))
    large = [(own, guests) for own, guests in hosts if len(own + guests) > 1]
    # What only its shape marks as photometry counts where there is nothing better.
    sure = [(own, guests) for own, guests in large if _is_sure(own)]
    return [_family(own, guests) for own, guests in sure or large]


def _state(each: Measurement) -> tuple:
    """What all the members of a family have in common."""
    return each.name.quantity, each.name.dereddened, is_element(each.value)


def _letters(members: Iterable[Measurement]) -> set[str]:
    return {each.name.band or "_".join(each.name.label) for each in members}


def _precedence(members: list[Measurement]) -> tuple:
    """The order in which sets may become hosts: the largest first, then the best understood."""
    name = members[0].name
    return -len(members), not name.band, not name.methods, len(name.qualifiers), name.words


def _is_sure(members: list[Measurement]) -> bool:
    """Whether known bands are named as magnitudes or fluxes, or else hold magnitudes."""
    name = members[0].name
    bare = not (members[0].is_flux or set(name.qualifiers) - name.methods)
    return bool(name.band and (name.quantity or (bare and len(members) > 1)))


def _may_be_light(table: Table, each: Measurement) -> bool:
    """Whether anything speaks for a column: a known band, a word for its quantity, or an error."""
    name = each.name
    if "m" in name.form.split():  # M_r is an absolute magnitude
        values = first_values(table, each.value)
        if len(values) and np.median(values) < 0:
            return False
    if each.error or name.dereddened:
        return True
    if not name.band:
        return name.spells_quantity or resembles_band("".join(name.label))
    if name.quantity:
        return True
    partners = _PARTNERS.get(plain(each.value), ())
    return name.methods.issuperset(name.qualifiers) and not any(map(table.has, partners))


def _is_unknown_band(each: Measurement) -> bool:
    """Whether a column with no known band may start a family, as mag_blue with magerr_blue may."""
    return bool(each.error) and not has_other_role(each.name.label)


def _settled(table: Table, members: list[Measurement], fluxes: bool) -> list[Measurement]:
    """A set with one column for each band, and with its quantity, where names do not give that."""
    if members[0].name.quantity or members[0].name.dereddened:
        return _one_each(members)
    if not members[0].name.band and has_other_role(members[0].name.label):
        return []
    table.head(each.value for each in members)
    looks = {each.value: holds_magnitudes(table, each.value) for each in members}
    votes = [looks[each.value] for each in members if each.name.band != "z" or len(members) == 1]
    paired = sum(bool(each.error) for each in members)
    if votes.count(False) > votes.count(True):  # fluxes, or no photometry at all
        if not (paired or (fluxes and len(members) > 2)):
            return members if len(_letters(members) & set("gri")) > 1 else []
        kept = [x for x in members if x.error or not paired or looks[x.value] is None]
        return [replace(each, is_flux=True) for each in _one_each(kept)]
    kept = [x for x in members if looks[x.value] is not False or _is_surely_a_band(x)]
    doubtful = [x.value for x in members if x.name.words == ("z",) and x not in kept]
    if doubtful and "z" not in _letters(kept) and len(_letters(kept) & set("gri")) > 1:
        raise InputError(
            f"{table.name}: column {doubtful[0]} is named like a band but holds no magnitudes. "
            f"If it is the redshift, give --redshift={doubtful[0]}; else {NAME_THEM}."
        )
    # One or two single letters with no errors could be anything.
    few = paired < len(kept) < 3 and len(_letters(kept) & set("gri")) < 2
    return [] if few and all(len(x.name.band or "") == 1 for x in kept) else _one_each(kept)


def _is_surely_a_band(each: Measurement) -> bool:
    """Whether odd values in a bare column are a fault to report, and no sign of another role."""
    return bool(each.error) and each.name.band != "z" and each.name.label == (each.name.band,)


def _one_each(members: list[Measurement]) -> list[Measurement]:
    """One column a band: the one spelt most like the others. Beside g and r, z is a band, not Z.

    Columns that tie are all kept, and are refused only if their band is used.
    """
    spellings = Counter(map(_spelling, members))

    def merit(each: Measurement) -> tuple:
        profile_fit = "mpro" in each.value.lower()  # WISE's w1mpro, beside its aperture's w1mag
        return bool(each.error), bool(each.name.unit), profile_fit, spellings[_spelling(each)]

    best: dict[frozenset, tuple] = {}
    for each in members:
        words = frozenset(each.name.words)
        best[words] = max(best.get(words, ()), merit(each))
    return [each for each in members if merit(each) == best[frozenset(each.name.words)]]


def _spelling(each: Measurement) -> tuple:
    """A name with its band blanked out. A band that is the whole name leaves its letter case."""
    column, band = each.value.strip(), each.name.band or ""
    if column.lower() == band:
        return (column.islower(),)
    return each.name.form, "".join(x for x in column if x.lower() not in band)


def _may_join(table: Table, members: list[Measurement], host: list[Measurement]) -> bool:
    """Whether a set holds further bands of a larger one's family."""
    guest, own = members[0], host[0]
    forms = {each.name.form for each in host}
    if _state(guest) != _state(own) or not any(x.name.form in forms for x in members):
        return False
    unknown = set(guest.name.qualifiers) - set(own.name.qualifiers) - guest.name.methods
    same_method = guest.name.methods == own.name.methods
    if not (same_method or (len(host) > 1 and not guest.name.methods)) or has_other_role(unknown):
        return False
    if not guest.name.band and own.name.band and all(map(str.isdigit, guest.name.label)):
        return False
    repeats = len(_letters(members) & _letters(host))
    paired = all(each.error for each in members)
    plainer = not set(own.name.qualifiers) <= set(guest.name.qualifiers)
    if plainer and (own.name.methods or len(guest.name.words) == 1):
        # IRAC_CH1_MAG adds to HSC_g_MAG_APER2, but mag_i only repeats mag_auto_i.
        is_further = not repeats and (paired or same_method)
    elif paired:
        # z_sub adds to g, r, i and z, but mag_noisy_g and so on are another kind.
        is_further = repeats < 2 or 2 * repeats < len(_letters(host))
    else:
        # With no error to vouch for it, a column must be a new band, and spelt just alike.
        is_further = not repeats and (not own.error or (len(members) == 1 and not own.is_flux))
    return is_further and all(_holds_alike(table, each, host, unknown) for each in members)


def _holds_alike(
    table: Table, guest: Measurement, host: list[Measurement], unknown: set[str]
) -> bool:
    """Whether a column with unknown words in its name holds what a family's others do."""
    if guest.name.quantity and (guest.error or not unknown):
        return True
    twin = next((x for x in host if x.name.band and x.name.band == guest.name.band), None)
    values, theirs = (first_values(table, each.value) for each in (guest, twin or host[0]))
    named = guest.name.band or any(
        resembles_band(word) or is_instrument_name(word) for word in guest.name.label
    )
    if len(values) == 0:
        return bool(named) and table.find(guest.value).is_number
    own, other = np.median(values), np.median(theirs if len(theirs) else values)
    if host[0].is_flux:
        # Any number could be a flux, but a second z band's is like the first's.
        return bool(named and (not twin or abs(own - other) <= 0.75 * max(abs(own), abs(other))))
    near = (named and guest.error) or abs(own - other) < 5
    constant = len(values) > 9 and np.ptp(values) == 0
    return bool(near and not constant and holds_magnitudes(table, guest.value))


def _family(own: list[Measurement], guests: list[Measurement]) -> Family:
    """A host and its guests, each under the words that are its own."""
    members = [*own, *(replace(each, is_flux=own[0].is_flux) for each in guests)]
    host = own[0].name
    shared = set.intersection(*(set(each.name.words) for each in members)) - {host.band}
    kind = [word for word in host.words if word in shared | host.methods]
    named: dict[str, Measurement] = {}
    rivals = {}
    for each in members:
        words = [word for word in each.name.words if word not in kind] or each.name.label[-1:]
        band = "_".join(words)
        if band not in plain(each.value) and "".join(words) in plain(each.value).split("_"):
            band = "".join(words)  # icfht stays as the file spells it
        if named.setdefault(band, each) is not each:
            rivals[band] = each.value
    return Family("_".join(word for word in kind if not is_instrument_name(word)), named, rivals)
