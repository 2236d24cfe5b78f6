"""Fit the atlas that ships with photoz, from a first guess. `make atlas` runs this.

The catalogues are public, and are not part of the project: PHOTOZ_SHARED names their folder. None
of the test files is among them, nor des_sv, des_faint, dc2 or vvds_wide, nor JWST's field
PRIMER-COSMOS or the odd ids of sdss_classes, on which photoz is measured.
"""

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from photoz import InputError, read_catalog
from photoz.atlas.learning.fitting import fit_population
from photoz.atlas.learning.guess import first_guess
from photoz.atlas.learning.samples import COMPLETE, Sample
from photoz.outputs import kinds
from photoz.outputs.saving import check_output

ROOT = Path(__file__).absolute().parents[1]
DATA = Path(os.environ.get("PHOTOZ_SHARED", ROOT.parent / "shared")) / "data"

SDSS_SOFTENING = {"u": 508, "g": 327, "r": 436, "i": 654, "z": 2687}  # nJy
PHOTO_Z_ERROR = 0.04  # in ln(1 + z), of the galaxies in GOODS-South that have no spectrum
ANCHOR = {"offset_error": 0.005, "grey_error": 0.02}  # of those that set the zero points
GOOD = {"offset_error": 0.02, "grey_error": 0.02}
HSC = {"offset_error": 0.01, "grey_error": 0.05}
SMALL_APERTURES = {"grey_error": 1.0, "importance": 1.3}
ACS = ",".join(f"{band}_hlf=hst.{band}" for band in ("b435", "v606", "i775", "i814", "z850"))


class Source(NamedTuple):
    """A catalogue, and how the atlas learns from it.

    Attributes:
        path: Within the folder of data, with no ending.
        credit: Whom to thank.
        reading: Options of `read_catalog`.
        parts: For each part with a selection of its own, its cut and its `Sample`'s settings.
    """

    path: str
    credit: str
    reading: dict[str, Any]
    parts: dict[str | None, dict[str, float]]


SOURCES = {
    "des_dr2": Source(
        "sets/des_dr2_train",
        "DES DR2 (Abbott et al. 2021), with spectra from VIPERS and GAMA; LIneA's training set, "
        "as cut by Iago Lopes",
        {"filters": "decam"},
        {
            "mag_i < 19.7": {"selection": 1.0, **ANCHOR},  # mostly GAMA
            "mag_i >= 19.7": {"selection": 2.0, **ANCHOR},  # mostly VIPERS, which is cut in colour
        },
    ),
    "sdss_galaxies": Source(
        "surveys/sdss_galaxies",
        "The SDSS main sample, with 2MASS; from M. Blanton's kcorrect",
        {"filters": "sdss,2mass"},
        {"redshift > 0.005": {"selection": 0.3, "importance": 0.7, **GOOD}},
    ),
    "vvds_deep": Source(
        "surveys/vvds_deep",
        "VVDS (Le Fèvre et al. 2013), with the CFHTLS; as gathered by J. F. Crenshaw",
        {"filters": "cfhtls", "class_": "class"},
        {None: {"selection": 0.15, **GOOD}},
    ),
    "zcosmos": Source(
        "surveys/zcosmos",
        "zCOSMOS (Lilly et al. 2009), with the photometry of Ilbert et al. 2009; as gathered by "
        "J. F. Crenshaw and mjc18/data_high-z_mock",
        {"filters": "suprimecam,u=cfhtls,icfht=cfhtls.i,j=ukidss,k=wircam"},
        {"2.4 <= z_flag < 5 and not masked": {"selection": COMPLETE}},
    ),
    "cosmos_hsc": Source(
        "surveys/cosmos_hsc",
        "HSC-SSP and COSMOS2020 (Weaver et al. 2022); as gathered by Joseph Chevalier",
        {"filters": "hsc,megacam"},
        {"mag_i < 22.5": {"selection": 0.3, **HSC}, "mag_i >= 22.5": HSC},
    ),
    "cosmos_highz": Source(
        "surveys/cosmos_highz",
        "The COSMOS spectroscopic compilation (Khostovan et al. 2025), with COSMOS2020",
        {"filters": "hsc,suprimecam", "zero_point": 31.4},
        {"redshift > 0.005": {"selection": 4.0, "importance": 0.7}},
    ),
    "goods_south": Source(
        "surveys/goods_south",
        "ASTRODEEP-GS43 (Merlin et al. 2021); from LIneA",
        {"filters": f"suprimecam,{ACS}", "zero_point": 31.4, "keep": "has_spectrum"},
        {"redshift > 0.1": {"selection": COMPLETE, "grey_error": 0.05, "importance": 1.5}},
    ),
    "jwst": Source(
        "surveys/jwst",
        "JADES and PRIMER, with HST; as gathered in Juli-Kalna/JWST-ML-Galaxy-Photo-Z",
        {"filters": "hst,jwst", "zero_point": 31.4},
        {
            "field == 'JADES' and redshift > 0.005": SMALL_APERTURES,
            "field == 'PRIMER-UDS' and redshift > 0.005": SMALL_APERTURES,
        },
    ),
    "sdss_quasars": Source(
        "surveys/sdss_quasars",
        "The SDSS quasar catalogue (Schneider et al. 2007); from Feigelson & Babu 2012",
        {"filters": "sdss", "class_": "class"},
        {"redshift > 0.005": {"importance": 0.4, **ANCHOR}},
    ),
    "sdss_classes": Source(
        "surveys/sdss_classes",
        "Galaxies, stars and quasars from the SDSS SkyServer",
        {"filters": "sdss", "class_": "class"},
        {"id % 2 == 0": {"selection": 1.0, "importance": 0.6, **GOOD}},
    ),
}


def samples(source: Source) -> Iterator[Sample]:
    """Each part of a catalogue."""
    for cut, settings in source.parts.items():
        catalog = read_catalog(DATA / f"{source.path}.parquet", cut=cut, **source.reading)
        sample = Sample.of(catalog, credit=source.credit, **settings)
        if "has_spectrum" in catalog.kept:
            errors = np.where(catalog["has_spectrum"], 0, PHOTO_Z_ERROR)
            sample = replace(sample, redshift_error=errors)
        yield with_true_fluxes(sample)


def with_true_fluxes(sample: Sample) -> Sample:
    """A sample whose SDSS bands were asinh magnitudes, but were read as ordinary ones.

    What was read as p is the flux p - b² / p, where b is the band's softening.
    """
    softening = [SDSS_SOFTENING[x.band] if x.instrument == "sdss" else 0 for x in sample.filters]
    ratio = (np.array(softening, np.float32) / sample.flux.clip(1)) ** 2
    return replace(sample, flux=sample.flux * (1 - ratio), error=sample.error * (1 + ratio))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--without", nargs="+", default=[], choices=SOURCES, metavar="NAME",
        help=f"Catalogues to leave out, so as to test on them: {', '.join(SOURCES)}.",
    )  # fmt: skip
    parser.add_argument("-o", "--output", help="The file to write. Default: the package's own.")
    given = parser.parse_args()
    if given.without and not given.output:
        parser.error("--without needs --output, so that the package keeps the whole atlas.")
    if not DATA.is_dir():
        parser.error(f"There are no catalogues in {DATA}: set PHOTOZ_SHARED to the folder above.")
    output = given.output or ROOT / "photoz/atlas/atlas.npz"
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        check_output(output, kinds.ATLAS)
        sources = [source for name, source in SOURCES.items() if name not in given.without]
        found = [sample for source in sources for sample in samples(source)]
        fit_population(found, first_guess(), steps=3000).save(output)
    except InputError as error:
        sys.exit(str(error))
    print(f"Wrote {output}")


if __name__ == "__main__":
    main()
