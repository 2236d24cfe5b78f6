"""The layout of an n(z) file, in both directions. docs/nz.md describes it."""

import re
from typing import Any

import numpy as np
from astropy.io import fits

from photoz.core.tables import Columns
from photoz.evaluation.tomography.distributions import Distributions
from photoz.evaluation.tomography.likelihoods import prior_covariance
from photoz.pdfs.doubts import Check, Grade, warnings_of

KEYWORDS = {
    "pdfs": "PDFS",
    "model_checksum": "MODELSUM",
    "cut": "CUT",
    "weight": "WEIGHT",
    "bin_on": "BINON",
    "sample": "SAMPLE",
    "truth": "TRUTH",
    "sample_variance": "SAMPVAR",
}
COMMENT_WIDTH = 72


def to_units(
    distributions: dict[str, Distributions],
    summary: Columns,
    budget: Columns,
    checks: list[Check],
    provenance: dict[str, Any],
) -> fits.HDUList:
    """The extensions of the file.

    Args:
        distributions: Every estimate and any truth, by name. The first is the best, and is also
            the first table, NZ_SOURCE.
        summary: The table SUMMARY, with its names in small letters.
        budget: The errors of the means by their terms, which become the rows of BUDGET.
        checks: For the table CHECKS. Warnings also stand in the primary header.
        provenance: For that header.
    """
    method, best = next(iter(distributions.items()))
    primary = fits.PrimaryHDU()
    primary.header.update({KEYWORDS[key]: _printable(x) for key, x in provenance.items() if x})
    for warning in warnings_of(checks):
        primary.header.add_comment(_printable(warning))
    units = [primary, _nz_table(provenance["sample"], best, method), _table("SUMMARY", summary)]
    for name, each in distributions.items():
        units += [
            _nz_table(name, each, name),
            fits.ImageHDU(each.covariance, name=f"COV_{name}"),
            fits.ImageHDU(each.realisations.astype(np.float32), name=f"BOOT_{name}"),
        ]
    units.append(fits.ImageHDU(prior_covariance(best), name="COV_PRIORS"))
    if budget:
        errors = _by_bin(np.transpose(list(budget.values())))
        units.append(_table("BUDGET", {"term": np.array(list(budget), bytes)} | errors))
    texts = {
        name: np.array([_printable(getattr(each, name)) for each in checks], bytes)
        for name in Check._fields
    }
    return fits.HDUList([*units, _table("CHECKS", texts)])


def from_units(
    units: fits.HDUList,
) -> tuple[dict[str, Distributions], Columns, Columns, list[Check], dict[str, Any]]:
    """What `to_units` was given, from a file of this release or of 0.1.0."""
    table = units["SUMMARY"].data
    summary = {name.lower(): table[name].astype(table[name].dtype.type) for name in table.names}
    distributions = {}
    for name in (unit.name[5:] for unit in units if unit.name.startswith("BOOT_")):
        density = [units[f"NZ_{name}"].data[f"BIN{number}"] for number in summary["bin"]]
        realisations = units[f"BOOT_{name}"].data.astype(float)
        distributions[name.lower()] = Distributions(np.array(density, float), realisations)
    header = units[0].header
    provenance = {key: _unescaped(header[card]) for key, card in KEYWORDS.items() if card in header}
    terms = units["BUDGET"].data if "BUDGET" in units else ()
    budget = {term: np.array(errors, float) for term, *errors in terms}
    return distributions, summary, budget, _read_checks(units), provenance


def _read_checks(units: fits.HDUList) -> list[Check]:
    """Release 0.1.0 kept only its warnings, each on as many comment cards as it filled."""
    if "CHECKS" in units:
        return [Check(name, Grade(grade), _unescaped(x)) for name, grade, x in units["CHECKS"].data]
    cards = "".join(card.ljust(COMMENT_WIDTH) for card in units[0].header.get("COMMENT", ()))
    ends = [end for end in range(0, len(cards) + 1, COMMENT_WIDTH) if _ends_warning(cards, end)]
    texts = (
        _unescaped(cards[start:end].strip()) for start, end in zip([0, *ends], ends, strict=False)
    )
    return [Check(f"warning_{number}", Grade.WARNING, x) for number, x in enumerate(texts, 1)]


def _ends_warning(cards: str, end: int) -> bool:
    """Whether a card ends in a full stop, and the next does not go on with the same text."""
    return bool(re.search(r"\. *\Z", cards[:end])) and bool(re.match(r"[A-Z]|\Z", cards[end:]))


def _nz_table(name: str, each: Distributions, method: str) -> fits.BinTableHDU:
    columns = {"z_low": each.z_edges[:-1], "z_mid": each.z, "z_high": each.z_edges[1:]}
    columns |= _by_bin(each.density)
    cards = {"NZDATA": True, "NBIN": len(each.density), "NZ": len(each.z), "METHOD": method}
    return _table(f"NZ_{name}", columns, cards)


def _by_bin(rows: np.ndarray) -> Columns:
    return {f"bin{number}": row for number, row in enumerate(rows, 1)}


def _table(extension: str, columns: Columns, cards: dict | None = None) -> fits.BinTableHDU:
    fields = [
        fits.Column(name.upper(), {"i": "K", "S": f"{x.itemsize}A"}.get(x.dtype.kind, "D"), array=x)
        for name, x in columns.items()
    ]
    return fits.BinTableHDU.from_columns(fields, fits.Header(cards or {}), name=extension)


def _printable(text: str) -> str:
    """Text as FITS can hold it: printable ASCII, with anything else escaped."""
    return text.encode("unicode_escape").decode()


def _unescaped(text: str) -> str:
    return text.encode().decode("unicode_escape")
