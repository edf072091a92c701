import bz2
import gzip
import io
import lzma
import sys

import numpy as np
import pandas as pd
import pytest
import reference
from pandas.testing import assert_frame_equal

from varsel.data.files import chunks, delimited, read, typed
from varsel.data.reading import Request, whole
from varsel.errors import InputError
from varsel.options.reading import ReadingOptions

CLEAN = "y,size,town\n1.5,1200,Ely\n-2.25,900,Rye\n3.5,15000,Ely\n4.75,20,Rye\n0.5,7,Ely\n"
TABLE = pd.read_csv(io.StringIO(CLEAN))
HEADER, *ROWS = CLEAN.splitlines()
BODY = "\n".join(ROWS) + "\n"


@pytest.fixture
def load(tmp_path):
    def load(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, **options)

    return load


def column(cells, separator="\t"):
    return "".join(f"{cell}{separator}k{row}\n" for row, cell in enumerate(["x", *cells]))


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("15000", '"15,000"'),
    "thousands spaces": CLEAN.replace("15000", "15\u202f000"),
    "quoted decimal comma": TABLE.to_csv(index=False, decimal=","),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "old mac with a title": ("Survey\n\n" + CLEAN).replace("\n", "\r"),
    "old mac with row names": TABLE.to_csv().replace("\n", "\r"),
    "spaces and a tab": CLEAN.replace(",E", "\tE").replace(",R", "\tR").replace(",", "  "),
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    "blank rows": "\n\n" + CLEAN.replace("Rye\n", "Rye\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "title": "Survey, second wave\n\n" + CLEAN,
    "title with no gap": "Survey\n" + CLEAN,
    "title with a quote": 'The 5" survey\n"Two\nlines"\n' + CLEAN,
    "export details": "Exported,2024-01-05\nRows,5\n\n" + CLEAN,
    "remarks": f"# made, by, hand\n{HEADER}\n# first\n{BODY}\nSource: the council\n",
    "fence": f"```csv\n{CLEAN}```\n",
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "Result,Place,\n" + CLEAN,
    "units": f"{HEADER}\nkg,(m²),\n{BODY}",
    "dashes": f"{HEADER}\n-,---,-\n{BODY}",
    "repeated header": CLEAN.replace("3.5", HEADER + "\n3.5"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "leading separator": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "labelled total": CLEAN + "Total,17127,\n",
    "total and mean": CLEAN + "Total,17127,\nMean,3425.4,\n",
    "total in German": CLEAN + "8,17127,Summe\n",
    "unlabelled total": CLEAN + ",17127,\n",
    "row names": TABLE.set_axis(list("abcde")).to_csv(),
    "row numbers": TABLE.to_csv(),
    "write.table": TABLE.set_axis(range(1, 6)).to_csv(sep=" ", index_label=False, quoting=2),
    "letter case": CLEAN.replace("7,Ely", "7,ELY"),
    "typographic minus": CLEAN.replace("-", "−"),
    "accounting minus": CLEAN.replace("-2.25", "(2.25)"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_gives_the_clean_table(load, content):
    frame = load(content).reset_index(drop=True)
    assert_frame_equal(frame, TABLE, check_dtype=False, check_exact=True)
    assert [dtype.kind in "if" for dtype in frame.dtypes] == [True, True, False]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50", "-$3.25", "($4.00)"], [1200.5, -3.25, -4]),
        (["1.200,5 €", "3,25 €"], [1200.5, 3.25]),
        (["12%", "7.5%"], [12, 7.5]),
        (["12 kg", "7.5 kg"], [12, 7.5]),
        (["12,34,567", "1'000.5"], [1234567, 1000.5]),
        (["１２", "5-", "1,5e3"], [12, -5, 1500]),
        (["1", "NA", "n/a", ".", "?", "#DIV/0!", " NA ", "2"], [1, *[np.nan] * 6, 2]),
        (["1"] * 30_000 + ["57.5"], [1] * 30_000 + [57.5]),
        (["1"] * 30_000 + ["57,5"], [1] * 30_000 + [57.5]),
        ([f"${n:,}.50" for n in range(3000)] + ["(1)", "?"], [*np.arange(3000) + 0.5, -1, np.nan]),
        ([f"{n}.5" for n in range(300_000)] + ["null"], [*np.arange(300_000) + 0.5, np.nan]),
        (["0.30000000000000004", "0.000012345678901234567"], [0.1 + 0.2, 1.2345678901234567e-5]),
    ],
    ids=lambda cells: str(cells[-1]),
)
def test_numbers(load, cells, values):
    np.testing.assert_array_equal(load(column(cells))["x"].to_numpy(float), values)


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "NA", "Brick", "N/A"],
        ["NA"] * 30_000 + ["EU"],
        ["B1"] * 300 + ["07"] * 300_000 + ["B1"] * 300_000,
        ["AA", "Aa", "aa", "AAA", "Aaa"],
        ["1A", "2A", "1B"],
        ["1 year", "2 years", "3 years"],
        ["2024-01-31", "31.01.2024", "1/2/2024", "12:30"],
        ["0", "1", "2", "1", "3+"],
        [*map(str, range(3000, 3030)), "PC 17", "A/5 21", "STON/O 3"],
        ["20200101T000000", "20200102T000000"] + [f"202003{day}T000000" for day in range(10, 31)],
        ["1", "2", "3"] * 4 + ["1 and 2"] * 3,
        ["1", "23", "46"] * 4 + ["7p"] * 3,
        ["10-19", "20-29", "5"],
    ],
    ids=lambda cells: cells[-1],
)
def test_levels_stay_as_written(load, cells):
    assert load(column(cells))["x"].tolist() == cells


def test_na_is_missing_where_r_would_have_quoted_a_level(load):
    assert load('"y","g"\n1,"a"\n2,NA\n3,"b"\n')["g"].isna().tolist() == [False, True, False]
    assert load('"y","g"\n1,"EU"\n2,"NA"\n')["g"].tolist() == ["EU", "NA"]


def test_an_empty_line_leaves_integers_as_they_are(load):
    assert_frame_equal(load(CLEAN + "\n"), TABLE)


def test_booleans(load):
    assert load(column(["TRUE", "false", "NA"]))["x"].tolist() == [True, False, pd.NA]


@pytest.mark.parametrize("last", ["Total,4,5", "Average,4,5", "Zed,4,", "Zed,,", "#5,,"])
def test_a_last_row_of_ordinary_figures_is_kept(load, last):
    assert len(load(f"firm,a,b\nAx,1,2\nBo,2,9\nCy,7,3\nDu,1,8\n{last}\n")) == 5


@pytest.mark.parametrize("header", ["y,900,902", "0,1,2", "y,2019,x", "#,a,b", "m,s,g"])
def test_unusual_names(load, header):
    frame = load(f"{header}\n1,2.5,3\n2,5.5,6\n3,8.5,9\n")
    assert list(frame) == header.split(",")
    assert len(frame) == 3


REFUSED = {
    "stray word": (CLEAN.replace("900", "about 9"), r"'size' has 'about 9' in row 2 \(line 3\)"),
    "stray in the first row": (column(["abc", "1", "2", "3"]), "'abc' in row 1"),
    "stray among many": (column([*range(30), "About 9", "n.d."]), "'About 9' in row 31"),
    "a bound among measurements": (column(["1.5", "2.5", "<1"]), "'<1' in row 3"),
    "two columns": ("a,b\n1,x\n2,2\ny,3\n4,4\n", "'a' has 'y'.*'b' has 'x'"),
    "late stray": (column(["1"] * 300_000 + ["oops", "2"]), "'oops' in row 300001"),
    "None may be zero": (column(["1", "None", "2"]), "'None' in row 2.*`missing`"),
    "one unit": (column(["1", "2 kg", "3"]), "'2 kg' in row 2"),
    "two decimal marks": (column(["1.5", "2,5", "3.5"]), "'2,5' in row 2"),
    "ambiguous comma": (column(["1,234", "5,678"]), "1234 or 1.234.*`decimal"),
    "ambiguous point": (column(["1.234", "5.678"], ";"), "1.234 or 1234.*`decimal"),
    "short level": (column(["M"] * 9 + ["m", "F"]), "'m' in row 10.*'M'"),
    "long row": (CLEAN.replace("900", "9,00"), "Line 3 has more cells"),
    "late long row": (column(["1"] * 30_000 + ["1\t2"]), "Line 30002 has more cells"),
    "late longer row": (column(["1"] * 30_000 + ["1\t2\t3"]), "Line 30002 has more cells"),
    "one vast row": ("y,x\n1,2\n" + "," * 99_999 + "\n" + "1,2\n" * 9, "Line 3 has 100,000 cells"),
    "short row": ("a,b,c\n1,2,3\n4,6\n7,8,9\n1,1,1\n", "Line 3 has 2 cells"),
    "open quote": (CLEAN.replace("900,", '900,"'), "quote .* line 3"),
    "quote closed rows later": (CLEAN.replace("Rye", '"Rye'), "quote .* line 3"),
    "same name twice": ("a,a,b\n1,2,3\n", "2 columns are named 'a'"),
    "no header": (BODY, "Line 1 holds numbers.*no header"),
    "no header, spaces and a tab": ('1.5  2\t"a b"\n2.5  7\t"c d"\n', "no header"),
    "empty": ("", "empty"),
    "only blanks": ("\n,,\n", "empty"),
    "windows text": (CLEAN.replace("Ely", "Évry").encode("cp1252"), "`encoding"),
    "late windows text": (column(["a"] * 30_000 + ["é"]).encode("cp1252"), "`encoding"),
    "utf-16": (CLEAN.encode("utf-16-le"), "`encoding"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_options_settle_what_was_refused(load):
    assert load(column(["1,234", "5"]), decimal=",")["x"].tolist() == [1.234, 5]
    assert load(column(["1,234", "5"]), decimal=".")["x"].tolist() == [1234, 5]
    assert load(column(["1", "2", "3+"]), categorical="x")["x"].tolist() == ["1", "2", "3+"]
    assert list(load(column(["1", "2", "x"]), columns=["k0", "other"])) == ["k0"]
    assert load(column(["1", "None", "-99"]), missing=["None", -99])["x"].count() == 1
    assert load(column(["1", "2", "-99"]), missing=-99)["x"].count() == 2
    assert load(column(["a", "NA"]), missing="NA")["x"].count() == 1
    for encoding in ("cp1252", "utf-16"):
        assert load(column(["é"]).encode(encoding), encoding=encoding)["x"].tolist() == ["é"]


@pytest.mark.parametrize("option", [{"encoding": "rot13"}, {"decimal": ";"}, {"sheet": "a"}])
def test_bad_options(load, option):
    with pytest.raises(InputError, match=next(iter(option))):
        load(CLEAN, **option)


def test_a_file_with_no_header(load):
    assert_frame_equal(load("# made by hand\n" + BODY, names=list(TABLE)), TABLE)
    numbered = TABLE.set_axis(["column 1", "column 2", "column 3"], axis=1)
    assert_frame_equal(load(BODY, header=False), numbered)
    for names in (["a", "b"], ["a", "b", "b"], list("abcd")):
        with pytest.raises(InputError, match="3 different `names`"):
            load(BODY, names=names)


def test_bare_carriage_returns_keep_an_empty_first_cell(load):
    assert_frame_equal(load("y,x,z\r,1,2\r3,4,5\r"), load("y,x,z\n,1,2\n3,4,5\n"))
    assert load("y,x,z\r,1,2\r")["z"].tolist() == [2]


def test_a_name_over_two_lines_after_a_space(load):
    frame = load('y, "x\nkg", z\n1, 2, 3\n4, 5, 7\n')
    assert frame.to_dict("list") == {"y": [1, 4], "x kg": [2, 5], "z": [3, 7]}


def test_na_as_a_level_gets_one_note_and_no_advice_that_would_lose_the_rows(load):
    rows = "".join(f"{row},{'NA,a' if row % 2 else 'b,NA'}\n" for row in range(8))
    assert load("y,g,h\n" + rows).attrs["notes"] == ["'NA' is a level of 'g' and 'h'."]
    assert 'missing="NA"' in load(column(["a", "b", "NA"])).attrs["notes"][0]


def test_what_was_skipped_is_noted(load):
    notes = load(f"Survey\n{CLEAN}Total,17127,\n").attrs["notes"]
    assert "line 2" in notes[0]
    assert "Line 8 is a summary" in notes[1]
    assert not load(CLEAN).attrs


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed(load, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert_frame_equal(load(packed, f"data.csv.{suffix}"), TABLE)
    with pytest.raises(InputError, match="Cannot read data"):
        load(packed[:-12], f"data.csv.{suffix}")


@pytest.mark.parametrize("content", [CLEAN.encode(), gzip.compress(CLEAN.encode())], ids="tg")
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_frame_equal(read("-"), TABLE)


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv.*No such file"):
        read(tmp_path / "absent.csv")


def test_limits(load, monkeypatch):
    with pytest.raises(InputError, match="500,001 columns"):
        load("," * typed.MAX_COLUMNS + "\n")
    monkeypatch.setattr(delimited, "MAX_LINE", 100)
    with pytest.raises(InputError, match="Line 2 is over the limit"):
        load("a\n" + "b" * 200)


def test_chunks_read_each_column_one_way(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_SMALL", 0)
    path = tmp_path / "data.csv"
    path.write_text("y,g,h\n" + "1,Ely,a\n" * 300 + "\n2,ELY,07\n" * 10 + "x,Ely,a\n" * 10)
    chunk = whole(chunks(path, Request(ReadingOptions(), cells=40)))
    assert set(chunk.frame["g"]) == {"Ely"}
    assert set(chunk.frame["h"]) == {"a", "07"}
    assert "'x' in row 321" in chunk.faults["y"]


@reference.needs_shared
@pytest.mark.parametrize("name", ["ames", "attrition", "hitters", "cells", "cement"])
def test_clean_public_data_is_left_alone(name):
    frame = read(reference.SHARED / "data" / f"{name}.csv")
    expected = reference.data(name).replace("WD ", "WD")
    assert_frame_equal(frame, expected, check_exact=True)
