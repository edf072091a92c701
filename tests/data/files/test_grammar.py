"""A frame and a file with the same cells give the same model."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from varsel import ModelSpace, read
from varsel.errors import InputError

RNG = np.random.default_rng(0)
X = RNG.uniform(900, 6000, 60).round(2)
CLEAN = pd.DataFrame({"y": X / 1000 + RNG.normal(size=60), "x": X})
CLEAN.loc[[3, 40], "x"] = np.nan


def written(form, gap):
    return CLEAN.assign(x=[gap if np.isnan(x) else form.format(x) for x in CLEAN.x])


def slope(data, **options):
    return ModelSpace("y ~ .", data, **options).fit("x").coefficients.loc["x", "estimate"]


@pytest.mark.parametrize("form", ["{}", "₹{:,.2f}", "{} kg", " {:.8e} "])
@pytest.mark.parametrize("gap", [".", "NA", "", "-99"])
def test_numbers_as_text(tmp_path, form, gap):
    frame = written(form, gap)
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    expected = np.polyfit(*CLEAN.dropna()[["x", "y"]].T.to_numpy(), 1)[0]
    for data in (frame, frame.astype(str), path, iter([frame[:7], frame[7:]])):
        assert slope(data, reading={"missing": -99}) == pytest.approx(expected, rel=1e-10)


def test_partitions_are_read_where_they_are():
    frame = dd.from_pandas(written("${}", "none"), npartitions=2)
    assert slope(frame, reading={"missing": "none"}) == pytest.approx(slope(CLEAN))
    with pytest.raises(InputError, match="'x' has 'none' in row 4"):
        slope(frame)


def test_the_frame_of_the_user_is_left_as_it_was():
    frame = written("{}", ".").assign(z=[-99.0, *X[1:] ** 2])
    before = frame.copy()
    assert ModelSpace("y ~ .", frame, reading={"missing": -99}).n == 57
    pd.testing.assert_frame_equal(frame, before)


def test_text_that_was_meant_as_labels_stays_so(tmp_path):
    frame = CLEAN.assign(k=["1", "2", "4"] * 20, m=["1", "2", "4", "8"] * 14 + ["1"] * 3 + ["."])
    assert ModelSpace("y ~ k + m", frame).problem.terms.column_names == ("k[2]", "k[4]", "m")
    CLEAN.assign(k=[1.5, 2.5] * 30).to_csv(path := tmp_path / "a.csv", index=False)
    assert ModelSpace("y ~ k", read(path, categorical="k")).problem.terms.column_names == (
        "k[2.5]",
    )
