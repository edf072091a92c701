import datetime
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from varsel import ModelSpace
from varsel.data.files import read
from varsel.data.frames import numbers
from varsel.errors import InputError

ROWS = [["y", "g"], [1.5, "None"], [2.5, "NA"], [3.5, "b"], [9.25, "b"]]
TABLE = pd.DataFrame(ROWS[1:], columns=ROWS[0])


def workbook(path, merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(path / "book.xlsx")
    return path / "book.xlsx"


def test_sheets(tmp_path):
    shifted = [["Survey"], [], *([None, *row] for row in ROWS), [None, 16.75, "Total"]]
    path = workbook(tmp_path, Notes=[["Read me"]], Data=shifted, Old=ROWS[:3])
    assert_frame_equal(read(path), TABLE)
    assert "'Data'" in read(path).attrs["notes"][0]
    for sheet in ("Old", 3, "3"):
        assert_frame_equal(read(path, sheet=sheet), TABLE[:2])
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read(path, sheet="Dat")


def test_cells_of_each_type(tmp_path):
    day = datetime.datetime(2024, 1, 31)
    rows = [[1.234, day, True, 1], [" 2.5", day, False, "a"], ["#N/A", "NA", None, "b"]]
    frame = read(workbook(tmp_path, Data=[["x", "day", "flag", "g"], *rows]))
    np.testing.assert_array_equal(frame["x"], [1.234, 2.5, np.nan])
    assert frame["day"].tolist() == [day, day, pd.NaT]
    assert frame["flag"].tolist() == [True, False, pd.NA]
    assert frame["g"].tolist() == ["1", "a", "b"]


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    assert read(workbook(tmp_path, "B2:B3", Data=ROWS))["g"].tolist() == ["None", "None", "b", "b"]


@pytest.mark.parametrize("cell", ["n.d.", datetime.datetime(2024, 3, 1)])
def test_stray_cell_in_a_sheet(tmp_path, cell):
    with pytest.raises(InputError, match=r"'y' has .* in row 5 \(line 6\)"):
        read(workbook(tmp_path, Data=[*ROWS, [cell, "b"]]))


def test_a_far_off_cell_is_refused_before_the_grid_is_made(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD20000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="XFD20000"):
        read(tmp_path / "far.xlsx")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta", "sav", "sas7bdat", "zip"])
def test_damaged_files(tmp_path, suffix):
    (tmp_path / f"data.{suffix}").write_bytes(b"not what its name says")
    with pytest.raises(InputError, match="Cannot read"):
        read(tmp_path / f"data.{suffix}")


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    frame = pd.DataFrame({"g": [2, 1, 2, 1, 3], "scale": [1, 2, 3, 4, 5], "age": [1, 2, 3, 4, 99]})
    labels = {
        "g": {1: "low", 2: "high"},
        "scale": {1: "never", 5: "always"},
        "age": {99: "Refused"},
    }
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels=labels)
    with pytest.raises(InputError, match="'age' has 99, labelled 'Refused', in row 5"):
        read(path)
    found = read(path, missing="Refused")
    assert found["g"].tolist() == ["high", "low", "high", "low", "3"]
    assert found["g"].cat.categories.tolist() == ["low", "high", "3"]
    assert found["scale"].tolist() == [1, 2, 3, 4, 5]
    assert found["age"].count() == 4


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(TABLE, str(tmp_path / "data.xpt"))
    assert_frame_equal(read(tmp_path / "data.xpt"), TABLE)


def test_sas_labels_come_from_the_catalogue(tmp_path, monkeypatch):
    frame = pd.DataFrame({"sex": [1.0, 2.0]})
    pyreadstat.write_xport(frame, str(tmp_path / "data.xpt"), variable_format={"sex": "SEX8."})
    (tmp_path / "formats.sas7bcat").touch()  # no library writes one
    catalogue = SimpleNamespace(value_labels={"SEX.": {1.0: "male", 2.0: "female"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda path: (None, catalogue))
    assert read(tmp_path / "data.xpt")["sex"].tolist() == ["male", "female"]


def test_parquet_and_its_partitions(tmp_path):
    TABLE.to_parquet(tmp_path / "data.parquet")
    assert_frame_equal(read(tmp_path / "data.parquet"), TABLE)
    TABLE.to_parquet(tmp_path / "parts", partition_cols="g")
    assert_frame_equal(read(tmp_path / "parts").sort_values("y", ignore_index=True), TABLE)


def test_folder(tmp_path):
    TABLE[:1].to_csv(tmp_path / "part2.csv", index=False)
    TABLE[1:][["g", "y"]].to_csv(tmp_path / "part10.csv", index=False)
    (tmp_path / "README.md").write_text("About the data")
    assert_frame_equal(read(tmp_path), TABLE)
    TABLE[["y"]].to_csv(tmp_path / "part11.csv", index=False)
    with pytest.raises(InputError, match=r"part11\.csv: Column 'g'"):
        read(tmp_path)


def test_durations_in_a_sheet_count_in_days(tmp_path):
    rows = [[hours, datetime.timedelta(hours=hours)] for hours in (6, 36, 48)]
    frame = read(workbook(tmp_path, Data=[["y", "wait"], *rows, [1, "NA"]]))
    np.testing.assert_array_equal(numbers(frame["wait"]), [0.25, 1.5, 2, np.nan])


def test_missing_holds_for_every_type_of_column(tmp_path):
    frame = pd.DataFrame({"k": pd.array([1, -99, None], "Int32")})
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    assert read(tmp_path / "a.dta", missing="-99")["k"].count() == 1
    frame["exact"] = [Decimal("1.50"), Decimal("-99.00"), None]
    frame["single"] = np.array([1, -99.9, -99], "float32")
    frame["level"] = pd.Categorical(["a", "-99", None])
    for part in (7, -99):
        (tmp_path / "parts" / f"site={part}").mkdir(parents=True)
        frame.to_parquet(tmp_path / "parts" / f"site={part}" / "a.parquet")
    counts = read(tmp_path / "parts", missing=[-99, -99.9]).count()
    assert counts.to_dict() == {"k": 2, "exact": 2, "single": 2, "level": 2, "site": 3}


def test_the_names_of_folders_are_read_as_cells(tmp_path):
    for code, dose in [("01", "0.5"), ("001", "1"), ("1", "2")]:
        (folder := tmp_path / f"code={code}" / f"dose={dose}").mkdir(parents=True)
        TABLE[:1].to_csv(folder / "a.csv", index=False)
    frame = read(tmp_path).sort_values("dose")
    assert frame["code"].tolist() == ["01", "001", "1"] and frame["dose"].tolist() == [0.5, 1, 2]


def test_a_delta_table_is_refused(tmp_path):
    TABLE.to_parquet(tmp_path / "removed.parquet")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta"):
        read(tmp_path)


@pytest.mark.parametrize("stream", [False, True])
def test_parquet_gives_the_model_of_the_table_in_memory(tmp_path, stream):
    y, g, path = np.arange(9.0) ** 2, ["b", "c", "a"] * 3, tmp_path / "a.parquet"

    def columns(data, formula="y ~ .", **options):
        return ModelSpace(formula, data, **options).problem.terms.column_names

    pq.write_table(table := pa.table({"y": y, "g": pa.array(g).dictionary_encode()}), path)
    assert columns(path, stream=stream) == columns(table) == ("g[b]", "g[c]")
    pd.DataFrame({"y": y, "g": pd.Categorical(g, ["c", "b", "a"])}).to_parquet(path)
    assert columns(path, stream=stream) == ("g[b]", "g[a]")
    pd.DataFrame({"y": y, "g": g}, pd.RangeIndex(9, name="t")).to_parquet(path)
    assert columns(path, "y ~ t", stream=stream) == ("t",)
    pd.DataFrame({0: y, 1: np.sin(y)}).to_parquet(path)
    assert columns(path, "`0` ~ .", stream=stream) == ("1",)


def test_a_far_date_in_an_old_parquet_file(tmp_path):
    table = pa.table({"end": [datetime.datetime(9999, 12, 31)]})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert read(tmp_path / "a.parquet")["end"][0].year == 9999


def test_encodings_have_their_python_names_in_a_stata_file(tmp_path):
    pd.DataFrame({"g": ["Ã©"]}).to_stata(path := tmp_path / "a.dta", write_index=False)
    assert read(path, encoding="latin-1")["g"][0] == "Ã©"
    assert read(path, encoding="utf-8")["g"][0] == "é"
