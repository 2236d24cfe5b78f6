import random
from contextlib import suppress

import numpy as np
import pytest
from astropy.table import Table

from photoz.catalog.formats import text as text_format
from photoz.catalog.source import read_catalog
from photoz.core.errors import InputError
from tests.catalog.tables import as_magnitudes, assert_reads_as, galaxies, magnitudes

CLEAN = "id,mag_g,magerr_g,mag_r,magerr_r\n7,22.5,0.1,21.5,0.2\n8,23.25,0.3,20,0.4\n"
HEADER, FIRST, SECOND = CLEAN.splitlines()
ROWS = f"{FIRST}\n{SECOND}\n"

VARIANTS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "  " + CLEAN.replace(",", " \t  ").replace("\n", "  \n  "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "title": "DES galaxies\nTable 1\n\n" + CLEAN,
    "Excel's title": "Galaxies,2024,,,\n,,,,\n" + CLEAN,
    "blank rows": f"{HEADER}\n\n{FIRST}\n,,,,\n  \n{SECOND}\n\n",
    "comments": f"# made by a b c d\n# {HEADER}\n# end\n{FIRST}\n# 9,1,1,1,1\n{SECOND}\n",
    "index": f",{HEADER}\n0,{FIRST}\n1,{SECOND}\n",
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "a trailing comma in one row": f"{HEADER}\n{FIRST}\n{SECOND},\n",
    "trailing commas but for the header": f"{HEADER}\n{FIRST},\n{SECOND},\n",
    "a comment under the header": f"{HEADER}\n# one,two,three,four,five\n{ROWS}",
    "a second line of names": f"# {HEADER}\n# id,F1,E1,F4,E4\n{ROWS}",
    "R": '"id" "mag_g" "magerr_g" "mag_r" "magerr_r"\n'
    + f'"1" {FIRST}\n"2" {SECOND}\n'.replace(",", " "),
    "Fortran": f"! {HEADER}\n".replace(",", " ")
    + " 7 0.225D+02 .1 +21.5 2.0d-1\n 8 2.325E+01 .3 20. .4\n",
    "a stray quote": f'{HEADER},note\n{FIRST},"bad seeing\n{SECOND},x\n',
    "two stray quotes": f'{HEADER},note\n{FIRST},"bad\n{SECOND},5"\n',
    "a stray quote among spaces": f'{HEADER},note\n{FIRST},5"\n{SECOND},x\n'.replace(",", "  "),
    "a cell of two lines": f'{HEADER},note\n{FIRST},"bad,\nseeing"\n{SECOND},x\n',
    "CasJobs": "#Table1\n" + CLEAN,
    "VizieR": f"#RESOURCE\n\n{HEADER}\n,mag,mag,mag,mag\n--,---,---,---,---\n{ROWS}".replace(
        ",", ";"
    ),
    "units in names": f"id,mag_g (AB),magerr_g [mag],mag_r (AB),magerr_r [mag]\n{ROWS}",
    "ANNZ2": f"#UL:id;F:MAG_G;F:MAGERR_G;F:MAG_R;F:MAGERR_R\n{ROWS}",
    "SExtractor": "".join(
        f"# {n} {name}  about it\n" for n, name in enumerate(HEADER.split(","), 1)
    )
    + ROWS.replace(",", "  "),
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "a.csv").write_bytes(text.encode())
        return read_catalog(tmp_path / "a.csv", **options)

    return read_text


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_saved_by_other_programs_read_the_same(read, variant):
    catalog = read(VARIANTS[variant])
    assert catalog.ids.tolist() == [7, 8]
    assert_reads_as(catalog, [[22.5, 21.5], [23.25, 20]], [[0.1, 0.2], [0.3, 0.4]])


@pytest.mark.parametrize(
    "null", ["", "NULL", "nan", "--", "#N/A", "#NUM!", '""', "\\N", "NA", "****"]
)
def test_empty_cells_are_unobserved_even_in_the_first_row(read, null):
    catalog = read(f"mag_g,mag_r,id\n{null},{null},a\n{null},21,b\n22,21,c\n")
    assert np.isnan(catalog.flux).tolist() == [[True, True], [True, False], [False, False]]


def test_a_column_that_starts_as_integers_may_go_on_as_floats(read):
    catalog = read("mag_g,mag_r\n" + "99,21\n" * 800_000 + "22.5,21\n")
    np.testing.assert_allclose(as_magnitudes(catalog[-1:])[0], [[22.5, 21]], atol=1e-5)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("9,22.5,0.1", "Expected 5 columns"),
        ("9,22,5,0.1,21,0.1", "Expected 5 columns"),
        ("9,faint,0.1,21,0.1", "mag_g must hold numbers.*faint"),
        ("1.23768E+18,22,0.1,21,0.1", "lost digits.*id='none'"),
        ('9,22,0.1,"21","0.1\n10,22,0.1,21,0.1', "quote is never closed"),
        (",22,0.1,21,0.1", "empty cells.*id='none'"),
        ("Total,45.75,0.4,41.5,0.6", "row labelled Total"),
        ('\n"mean",22.9,0.2,20.8,0.3\nstd,0.4,0.1,0.7,0.1\n,,,,', "row labelled mean"),
    ],
)
def test_a_bad_row_is_refused(read, row, message):
    with pytest.raises(InputError, match=message):
        read(f"{CLEAN}{row}\n")


def test_a_word_that_starts_several_rows_is_no_label_of_totals(read):
    assert len(read("aperture,mag_g,mag_r\ntotal,22,21\ncore,23,22\ntotal,22,20\n")) == 3


@pytest.mark.parametrize("cells", [("22.5", "<24"), ("22.5*", "23.1*")])
@pytest.mark.parametrize("band", ["i", "uJAVA"])
def test_a_band_with_text_in_it_is_not_passed_over(read, band, cells):
    with pytest.raises(InputError, match=f"mag_{band} must hold numbers"):
        read(f"mag_g,mag_r,mag_{band}\n" + "".join(f"22,21,{cell}\n" for cell in cells))


def test_a_repeated_name_matters_only_if_it_is_used(read):
    assert len(read("mag_g,mag_r,class,class\n22,21,1,2\n")) == 1
    with pytest.raises(InputError, match="more than one column called z"):
        read("g,r,i,z,z\n22,21,20,19,0.5\n")


def test_a_stray_quote_loses_no_row_and_stays_in_its_cell(read):
    notes = ["x"] * 100 + ['"bad seeing'] + ["x"] * 199
    rows = "".join(f"22,21,{note}\n" for note in notes)
    assert read(f"mag_g,mag_r,note\n{rows}", keep="note").kept["note"].tolist() == notes


@pytest.mark.parametrize("top", ["", "# a b c d e\n", "one,two,three,four,five\n"])
def test_names_stand_in_for_any_header(read, top):
    catalog = read(top + ROWS, names=HEADER)
    assert_reads_as(catalog, [[22.5, 21.5], [23.25, 20]], [[0.1, 0.2], [0.3, 0.4]])
    with pytest.raises(InputError, match="rows of 5 values, but `names` has 2"):
        read(top + ROWS, names="g,r")


def test_a_numbered_header_keeps_its_names_units_and_vectors(read):
    header = "# 1 NUMBER\n# 2 FLUX_RADIUS  radii [pixel]\n# 4 g+ [uJy]\n# 5 r+ flux (uJy)\n"
    catalog = read(f"{header}7 1.5 2.5 3 4\n", keep="FLUX_RADIUS_1")
    assert (catalog.bands, catalog.flux.tolist()) == (("gp", "rp"), [[3000, 4000]])
    assert catalog.kept["FLUX_RADIUS_1"] == 2.5


def test_a_csv_of_8000_columns(read):
    others, row = ",".join(f"c{n}" for n in range(8000)), ",".join(["0.123456789012345678"] * 8000)
    assert read(f"{HEADER},{others}\n{FIRST},{row}\n{SECOND},{row}\n").ids.tolist() == [7, 8]


def test_too_many_columns_are_refused(read):
    names = ",".join(f"c{index}" for index in range(20_001))
    with pytest.raises(InputError, match="over 20,000 columns"):
        read(f"{names}\n{','.join('1' * 20_001)}\n")


def test_no_arrangement_of_quotes_loses_a_row_in_silence(read, monkeypatch):
    generator, cells = random.Random(0), ["x"] * 9 + ['"a', 'b"', '"q"', '"', '"one\ntwo"', '""']
    accepted = 0
    for _ in range(100):
        monkeypatch.setattr(text_format, "BLOCK_CHARACTERS", generator.choice([40, 4000]))
        delimiter, place = generator.choice(",\t "), generator.randrange(4)
        rows = [["id", "mag_g", "mag_r"], *([str(n), "22.5", "21.5"] for n in range(12))]
        for number, row in enumerate(rows):
            row.insert(place, generator.choice(cells) if number else "note")
        with suppress(InputError):
            assert read("\n".join(map(delimiter.join, rows))).ids.tolist() == list(range(12))
            accepted += 1
    assert accepted > 80


def test_a_journals_machine_readable_table(tmp_path):
    Table(galaxies()).write(tmp_path / "a.txt", format="ascii.mrt")
    assert_reads_as(read_catalog(tmp_path / "a.txt"), *magnitudes())
