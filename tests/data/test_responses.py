import json

import numpy as np
import pandas as pd
import pytest
from tables import table

from varsel import ModelSpace, load
from varsel.data.design import design_of, design_of_arrays
from varsel.errors import InputError
from varsel.families import resolve_family

COX, ORDINAL, CLASSES = map(resolve_family, ["cox", "ordinal", "multinomial"])
SEEN = np.arange(60) % 3 == 0


def followed(status=SEEN):
    return table().drop(columns="y").assign(t=np.random.default_rng(1).uniform(9, 20, 60), s=status)


@pytest.mark.parametrize(
    ("status", "event"),
    [
        (SEEN, "True"),
        (1 * SEEN, "1"),
        (1.0 + SEEN, "2"),
        (np.where(SEEN, "Yes", "No"), "Yes"),
    ],
)
def test_a_status_is_read_as_r_reads_it(status, event):
    design = design_of("Surv(t, s) ~ .", frame := followed(status), family=COX)
    assert design.sample.status.tolist() == SEEN.tolist()
    assert design.sample.y.tolist() == frame.t.tolist()
    assert design.terms.names == ("a", "b", "c", "k", "f", "g")
    assert f"The event is {event!r} in s." in design.usage.sentences()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("Surv(c, t, s == 2) ~ . + strata(f, g)", {}),
        ("Surv(time=c, time2=t, event=s) ~ strata(f) + . + strata(g) - 1", {"event": 2}),
        (None, {"time": "T", "status": "s == 2", "entry": "c", "strata": ["f", "g"]}),
    ],
)
def test_every_spelling_of_a_time_to_an_event(formula, options):
    frame = followed(np.where(SEEN, 2, np.arange(60) % 2))
    design = design_of(formula, frame, family=COX, **options)
    sample, labels = design.sample, np.array(design.recipe.target.strata.labels)
    assert design.terms.names == ("a", "b", "k") and sample.intercept
    assert sample.status.tolist() == SEEN.tolist() and sample.start.tolist() == frame.c.tolist()
    assert labels[sample.strata].tolist() == (frame.f + ", " + frame.g).tolist()
    new, _ = design.recipe.sample(frame.iloc[[9, 4]])
    assert new.strata.tolist() == sample.strata[[9, 4]].tolist() and new.status.tolist() == [1, 0]
    with pytest.raises(InputError, match=r"'no, south' in row 1 .*never saw"):
        design.recipe.strata(frame.assign(f="no", g="south"))


@pytest.mark.parametrize("response", ["s", "Surv(1, s)"])
def test_cases_and_controls_share_one_time(response):
    sample = design_of(f"{response} ~ a + strata(g)", followed(), family=COX).sample
    assert set(sample.y) == {1} and sample.status.tolist() == SEEN.tolist()


def test_a_time_alone_is_all_events_and_arrays_take_a_status():
    frame = followed()
    assert design_of("Surv(t) ~ a", frame, family=COX).sample.status.all()
    design = design_of_arrays(frame[["a"]].to_numpy(), frame.t.to_numpy(), status=SEEN, family=COX)
    assert design.sample.status.tolist() == SEEN.tolist() and design.terms.names == ("x0",)


def test_a_restated_time_or_status_is_set_aside():
    frame = followed().assign(years=lambda t: t.t / 365.25, alive=1 * ~SEEN)
    assert set(design_of("Surv(t, s) ~ .", frame, family=COX).usage.set_aside) == {"years", "alive"}


@pytest.mark.parametrize(
    ("formula", "frame", "message"),
    [
        ("Surv(t, s) ~ a", followed(np.arange(60) % 3), r"'s' is 2 in row 3 .*`event`.*s == 2\."),
        ("Surv(t, s) ~ a", followed(np.where(SEEN, "dead", "alive")), "'dead' in row 1 .*`event`"),
        ("Surv(t, s) ~ a", followed(0), "None of the 60 rows"),
        ("Surv(t, c, s) ~ a", followed(), r"'c' is .* in row 1 .*later than the row's start"),
        ("Surv(a, s) ~ b", followed(), "'a' is -.* zero or more"),
        ("Surv(t, s, type='left') ~ a", followed(), "left and interval"),
        ("Surv(t, s) ~ a + s", followed(), "cannot also explain itself"),
        ("Surv(t, s) ~ strata(g):a", followed(), "can only be added"),
        ("Surv(t, s) ~ a:strata(g)", followed(), "can only be added"),
        ("t ~ a", followed(), r"Surv\(t, status\)"),
    ],
)
def test_a_bad_time_to_an_event_gets_its_cause(formula, frame, message):
    with pytest.raises(InputError, match=message):
        design_of(formula, frame, family=COX)


@pytest.mark.parametrize("formula", ["Surv(t, s) ~ a", "t ~ a + strata(g)"])
def test_other_families_refuse_what_belongs_to_cox(formula):
    with pytest.raises(InputError, match='`family="cox"`'):
        design_of(formula, followed())


GRADES = ["low", "mid", "high"]


@pytest.mark.parametrize(
    ("y", "order", "classes"),
    [
        (GRADES * 20, ["none", *GRADES], GRADES),
        (pd.Categorical(GRADES * 20, ["none", *GRADES]), (), GRADES),
        (pd.Categorical(list("abc") * 20, ordered=True), (), list("abc")),
        ([2, 9.0, 10] * 20, (), ["2", "9", "10"]),
        ([3, 2, 1] * 20, [3.0, 2, 1], ["3", "2", "1"]),
    ],
)
def test_ordered_classes_follow_their_stated_order(y, order, classes):
    design = design_of("y ~ a", table().assign(y=y), family=ORDINAL, order=order)
    assert design.sample.y.tolist() == [0, 1, 2] * 20
    assert design.sample.classes == design.recipe.target.classes == tuple(classes)


@pytest.mark.parametrize(
    ("y", "order", "message"),
    [
        (GRADES * 20, (), "no stated order"),
        (pd.Categorical(GRADES * 20), (), "no stated order"),
        (GRADES * 20, GRADES[:2], "'high' in row 3 .*not in `order`"),
        (np.arange(60.0), (), "Too many classes"),
        ([1] * 60, (), "constant"),
    ],
)
def test_bad_classes_get_their_cause(y, order, message):
    with pytest.raises(InputError, match=message):
        design_of("y ~ a", table().assign(y=y), family=ORDINAL, order=order)


def test_a_class_that_only_a_lost_row_has_is_no_class():
    frame = table()
    frame.loc[0, ["a", "g"]] = np.nan, "far"
    design = design_of("g ~ a", frame, family=CLASSES)
    assert np.array(design.sample.classes)[design.sample.y.astype(int)].tolist() == [*frame.g[1:]]
    assert design.sample.classes == ("east", "north", "west")


def test_groups_get_dense_codes_and_no_columns():
    frame = table().assign(firm=np.arange(60) // 2 * 7.0, wave=[" a", "b ", "a"] * 20)
    frame.loc[:1, "a"], frame.loc[2, "wave"] = np.nan, " "
    design = design_of("y ~ .", frame, absorb=["firm", "wave:f"], cluster="firm", strata="g")
    sample, kept = design.sample, frame.iloc[3:]
    assert design.terms.names == ("a", "b", "c", "k") and sample.sampled
    assert sample.places.tolist() == kept.index.tolist()
    assert sample.absorbed[:, 0].tolist() == (kept.index // 2 - 1).tolist()
    assert sample.clusters[:, 0].tolist() == sample.absorbed[:, 0].tolist()
    assert pd.crosstab(sample.survey_strata, kept.g.array).gt(0).sum().tolist() == [1, 1, 1]
    assert design.recipe.target.absorbed[1].labels == ("a, no", "a, yes", "b, no", "b, yes")
    new = {"firm": [14, 0, None], "wave": "b", "f": "yes"}
    assert design.recipe.cut([]).absorbed(new).tolist() == [[1, 3], [-1, 3], [-1, 3]]


def test_groups_may_be_values_or_levels_of_the_index():
    frame = table()
    expected = design_of("y ~ a", frame, cluster=["k", "g"]).sample.clusters
    for data, given in [(frame, frame[["k", "g"]]), (frame.set_index(["k", "g"]), ["k", "g"])]:
        np.testing.assert_array_equal(
            design_of("y ~ a", data, cluster=given).sample.clusters, expected
        )
    arrays = design_of_arrays(np.c_[frame.a], frame.y.to_numpy(), cluster=frame.k.tolist())
    assert arrays.sample.clusters[:, 0].tolist() == expected[:, 0].tolist()
    assert design_of("y ~ . + cluster(k)", frame).terms.names == ("a", "b", "c", "f", "g")


def test_frequency_weights_equal_repeated_rows():
    frame = table().assign(w=[0, 1, 4] * 20)
    design = design_of("y ~ ns(a, 3) + g", frame, weights="w", weight_kind="frequency")
    repeated = design_of("y ~ ns(a, 3) + g", frame.loc[frame.index.repeat(frame.w)])
    np.testing.assert_array_equal(design.sample.x, repeated.sample.x)
    assert design.sample.weights is None and design.usage.rows_used == 100
    assert design.rows.tolist() == frame.index.repeat(frame.w).tolist()


def test_weights_outside_gaussian_and_gamma_are_judged_by_their_values():
    frame, binomial = table().assign(share=[0, 0.25, 1] * 20), resolve_family("binomial")
    sample = design_of("f ~ a", frame, family=binomial, weights="1000 * c").sample
    assert sample.sampled and sample.weights == pytest.approx((frame.c / frame.c.mean()).array)
    sample = design_of("share ~ a", frame, family=binomial, weights="4 * k").sample
    assert sample.weights is None and sample.trials.tolist() == (4 * frame.k).tolist()
    assert sample.y.tolist() == frame.share.tolist()
    assert not design_of("c ~ a", frame, family=resolve_family("gamma"), weights="k").sample.sampled
    with pytest.raises(InputError, match=r"'k' are whole numbers.*frequency.*sampling.*precision"):
        design_of("f ~ a", frame, family=binomial, weights="k")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "c", "weight_kind": "frequency"}, "'c' is .* in row 1 .*whole number"),
        ({"weights": "k * 1e9", "weight_kind": "frequency"}, "Too many cells"),
        ({"weight_kind": "frequency"}, "there are none"),
        ({"weights": "c", "weight_kind": "precision", "strata": "g"}, "belong to a survey"),
        ({"cluster": ["f", "g", "k"]}, "one or two"),
        ({"absorb": "gg"}, "Did you mean 'g'"),
        ({"absorb": "a > mean(a)"}, "as a column first"),
        ({"status": "k"}, "cox"),
        ({"order": ["a"]}, "ordinal"),
    ],
)
def test_bad_weights_and_groups_get_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        design_of("y ~ a", table(), **options)


@pytest.mark.parametrize("damage", [{"labels": ["1", "1", "2"]}, {"labels": []}, {"variables": []}])
def test_saved_groups_that_do_not_fit_their_effects_are_refused(damage, tmp_path):
    fit = ModelSpace("y ~ a", frame := table(), absorb="k").fit()
    fit.save(path := tmp_path / "model.json")
    np.testing.assert_allclose(load(path).predict(frame), fit.predict(frame))
    document = json.loads(path.read_text())
    document["recipe"]["response"]["absorbed"][0] |= damage
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        load(path)


def test_a_cause_of_death_that_only_the_dead_have_is_set_aside():
    frame = followed().assign(cause=lambda t: t.g.where(SEEN))
    assert list(design_of("Surv(t, s) ~ .", frame, family=COX).usage.set_aside) == ["cause"]
