import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from tables import columns, table

from varsel import ModelSpace, load
from varsel.data.design import design_of
from varsel.data.frames import label
from varsel.errors import InputError

DAYS = pd.Series(pd.date_range("1999-12-05", periods=60))
MONTHS = pd.Series(pd.date_range("1968-01-01", periods=60, freq="3MS"))


@pytest.mark.parametrize("lead", [1, 3])
def test_each_row_explains_a_later_response(lead):
    frame = table()
    frame.loc[10, "y"] = np.nan
    design = design_of("y ~ . - f - g", frame, lead=lead, weights="c")
    expected = frame.assign(later=frame.y.shift(-lead), c=frame.c.shift(-lead)).dropna()
    np.testing.assert_array_equal(columns(design), expected[["y", "a", "b", "k"]])
    np.testing.assert_array_equal(design.sample.y, expected.later)
    np.testing.assert_array_equal(design.sample.weights, expected.c)
    assert design.usage.rows_incomplete == 2 and design.ordered
    pd.testing.assert_frame_equal(design.last_row, frame.tail(1))


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        pd.Series(range(95, 155)),
        pd.Series(range(95, 155)).astype(str),
        *(
            DAYS.dt.strftime(spelling)
            for spelling in [
                *["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT%H:%M:%S", "%y-%m-%d"],
                *["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y %I:%M %p"],
                *["%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y", "%d%b%Y"],
            ]
        ),
        *(
            MONTHS.dt.strftime(spelling)
            for spelling in ["%Y-%m", "%m/%Y", "%b %Y", "%b-%y", "%Ym%m", "%d/%m/%Y", "%G-W%V"]
        ),
        MONTHS.dt.to_period("Q").dt.strftime("%Y Q%q"),
        MONTHS.dt.to_period("Q").dt.strftime("Q%q %Y"),
    ],
    ids=lambda times: str(times[0]),
)
def test_the_index_orders_shuffled_rows(times):
    frame = table().assign(when=times)
    shuffled = frame.sample(frac=1, random_state=0)
    design = design_of("y ~ .", shuffled, lead=1, index="when")
    np.testing.assert_array_equal(design.sample.y, frame.y[1:])
    np.testing.assert_array_equal(shuffled.a.iloc[design.rows], frame.a[:-1])
    assert label(design.last_row.index[0]) == label(times.iloc[-1])
    assert "when" not in design.terms.names


def test_the_frames_own_index_may_be_named():
    frame = table().set_axis(DAYS.rename("when"))
    design = design_of("y ~ a", frame[::-1], lead=1, index="when")
    np.testing.assert_array_equal(design.sample.y, frame.y[1:])


def test_a_file_in_order_settles_whether_the_day_is_first():
    times = ["11/01/2024", "12/01/2024", "01/02/2024", "02/02/2024"]
    design = design_of("y ~ a", table(4).assign(when=times[::-1]), index="when")
    assert design.rows.tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (["01/02/2024", "03/01/2024", "02/03/2024", "01/01/2024"], {}, "day or the month first"),
        (["2024-01-01", "soon", "2024-01-03", "2024-01-04"], {}, "'soon' in row 2 .* not a date"),
        (["13/01/2024", "01/14/2024", "15/01/2024", "16/01/2024"], {}, "'01/14/2024' in row 2"),
        ([1, 2, 2, 3], {}, "'when' is 2 in row 3 .* one row for each time"),
        ([1, 2, None, 3], {}, "row 3 .* no place in time"),
        (DAYS[3::-1].array, {"index": None}, "'when' is out of order"),
        ([1, 2, 3, 4], {"index": "wen"}, "Did you mean 'when'"),
        ([1, 2, 3, 4], {"lead": 9}, "Too few rows"),
        ([1, 2, 3, 4], {"lead": -1}, "`lead` must be a whole number"),
    ],
)
def test_unclear_times_get_their_cause(times, options, message):
    with pytest.raises(InputError, match=message):
        design_of("y ~ a", table(4).assign(when=times), **{"lead": 1, "index": "when"} | options)


LAGGED = "y ~ lag(y, 1:2) + diff(a) + lag(g) + log(lag(c, k=3)) + lag(diff(b, 2), c(1))"


def test_lags_equal_shifted_columns_in_the_order_of_the_index(tmp_path):
    frame = table().assign(when=DAYS)
    shifted = {"y1": frame.y.shift(), "y2": frame.y.shift(2), "da": frame.a.diff()}
    shifted |= {
        "g1": frame.g.shift(),
        "c3": np.log(frame.c.shift(3)),
        "b1": frame.b.diff(2).shift(),
    }
    expected = design_of("y ~ .", pd.DataFrame({"y": frame.y} | shifted), incomplete="drop")
    shuffled = frame.sample(frac=1, random_state=0)
    space = ModelSpace(LAGGED, shuffled, index="when", incomplete="impute")
    assert space.terms[:3] == ["lag(y, 1)", "lag(y, 2)", "diff(a)"] and space.n == 57
    np.testing.assert_array_equal(space.design.sample.x, expected.sample.x)
    space.fit().save(tmp_path / "model.json")
    theirs = smf.ols(space.fit().formula, frame).fit().fittedvalues
    np.testing.assert_allclose(
        load(tmp_path / "model.json").predict(shuffled).sort_index()[3:], theirs
    )


def test_a_later_row_changes_no_earlier_one():
    frame = table()
    changed = frame.copy()
    changed.loc[40:, ["y", "a", "b", "c"]] += 1
    before, after = (design_of(LAGGED, each) for each in (frame, changed))
    np.testing.assert_array_equal(before.sample.x[:37], after.sample.x[:37])
    assert before.ordered


def test_a_differenced_response_and_lags_given_as_columns():
    design = design_of("diff(y) ~ . + lag(y)", frame := table()[["y", "a"]])
    assert design.terms.names == ("a", "lag(y)")
    np.testing.assert_array_equal(design.recipe.sample(frame)[0].y, frame.y.diff()[1:])
    assert design.recipe.matrix({"a": 1, "lag(y)": 5}).tolist() == [[1, 5]]


@pytest.mark.parametrize(
    ("right", "options", "message"),
    [
        ("lag(a, -1)", {}, "look back"),
        ("lag(a, 0:2)", {}, "look back"),
        ("lag(a, b)", {}, "look back"),
        ("lag(a, 1:1e9)", {}, "must rise, by less than"),
        ("diff(y)", {}, "cannot also explain itself"),
        ("lag(scale(a))", {}, "later rows"),
        ("log(lag(c, 1:2))", {}, "several terms"),
        ("lag(aa)", {}, "Did you mean 'a'"),
        ("lag(a)", {"absorb": "g"}, "within each group"),
        ("lag(a)", {"index": "k"}, "one row for each time"),
        ("a + (1 | g)", {}, "Random effects .*`absorb`"),
        ("a + (a | g)", {}, "Random effects"),
        ("a | g", {}, "`absorb`"),
        ("s(a)", {}, r"ns\(x, 4\)"),
    ],
)
def test_bad_lags_and_lacking_features_get_their_cause(right, options, message):
    with pytest.raises(InputError, match=message):
        design_of(f"y ~ {right}", table(), **options)
