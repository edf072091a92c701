"""Ranking, stopping and choosing, against plain loops of refits."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, stats
from search_cases import (
    correlated,
    held_out_error,
    linear,
    mixed,
    path_of,
    refit,
    toggled,
    weighted_rows,
)

import varsel
from varsel.errors import InputError
from varsel.folds import hold_out, k_fold
from varsel.linalg import Triangle
from varsel.search.stepwise import Stepwise
from varsel.search.stepwise.rules import NestedTest

DIRECTIONS = ["forward", "backward", "both"]


def first_model(problem, direction):
    return tuple(range(len(problem.terms))) if direction == "backward" else problem.forced


def neighbours(problem, subset, direction):
    barred = {"forward": subset, "backward": set(range(len(problem.terms))) - set(subset)}
    terms = set(range(len(problem.terms))) - {*problem.forced, *barred.get(direction, ())}
    return [toggled(subset, term) for term in terms]


def greedy(problem, direction, loss, stop=True):
    path = [first_model(problem, direction)]
    while options := neighbours(problem, path[-1], direction):
        best = min(options, key=loss)
        if stop and loss(best) >= loss(path[-1]):
            break
        path.append(best)
    return path


def loss_by(problem, name):
    n = problem.n
    full, rank = refit(problem, range(len(problem.terms)))
    penalties = {"aic": 2, "bic": np.log(n), "hqc": 2 * np.log(np.log(n)), 3.5: 3.5}
    formulas = {
        "aicc": lambda rss, p: n * np.log(rss) + 2 * p + 2 * (p + 1) * (p + 2) / (n - p - 2),
        "cp": lambda rss, p: rss / full * (n - rank) + 2 * p,
        "mse": lambda rss, p: rss / (n - p),
        "adj_r2": lambda rss, p: rss / (n - p),
    }
    formula = formulas.get(name, lambda rss, p: n * np.log(rss) + penalties[name] * p)
    return lambda subset: formula(*refit(problem, subset))


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("name", ["aic", "bic", "aicc", "hqc", "cp", "mse", "adj_r2", 3.5])
def test_a_criterion_takes_the_path_of_refits(direction, name):
    for seed in range(6):
        problem = mixed(seed)
        walk = Stepwise(direction=direction, criterion=name)(problem)
        assert path_of(walk) == greedy(problem, direction, loss_by(problem, name))
        assert walk.chosen == walk.models[-1].subset


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("name", ["CV", "press"])
def test_a_held_out_error_that_only_ranks_takes_the_path_of_refits_and_is_not_shown(
    direction, name
):
    for seed in range(2):
        problem, splits = mixed(seed), k_fold(90, 5 if name == "CV" else 90, seed=7)

        def error(subset, problem=problem, splits=splits):
            return sum(held_out_error(problem, subset, *split) for split in splits) / 90

        walk = Stepwise(
            direction=direction, criterion=name, stop="never", choose="last", folds=5, seed=7
        )(problem)
        assert path_of(walk) == greedy(problem, direction, cache(error), stop=False)
        assert not walk.figures


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("option", ["criterion", "stop"])
@pytest.mark.parametrize(("name", "seed"), [("cv", 0), ("cv", 1), ("cv", 3), ("press", 2)])
def test_a_held_out_error_that_stops_comes_from_each_folds_own_walk(direction, option, name, seed):
    problem, both = mixed(seed, n=90 if name == "cv" else 30), direction == "both"
    by = "aic" if option == "criterion" else "bic"
    path = greedy(problem, direction, loss_by(problem, by), stop=both)
    errors = np.zeros(len(path))
    for split in k_fold(90, 5) if name == "cv" else k_fold(30, 30):
        training = problem.take(split.train)
        own = greedy(training, direction, loss_by(training, by), stop=both)
        own += own[-1:] * len(path)
        errors += [held_out_error(problem, model, *split) for model in own[: len(path)]]
    options = {"criterion": "bic"} | {option: name}
    walk = Stepwise(direction=direction, folds=5, **options)(problem)
    assert path_of(walk) == path[: errors.argmin() + 1]
    assert walk.chosen == path[errors.argmin()]
    shown = errors[: errors.argmin() + 1] / (90 if name == "cv" else 1)
    assert walk.figures[name] == pytest.approx(shown)


def test_a_walk_that_cross_validation_stops_goes_as_far_as_the_signal():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 150))
    problem = linear(x, x[:, :45].sum(axis=1) + rng.normal(size=400))
    chosen = Stepwise(direction="forward", criterion="cv")(problem).chosen
    assert chosen[:45] == tuple(range(45))
    assert len(chosen) < 50


def test_streamed_folds_give_the_answer_in_memory():
    problem = mixed(1)
    pieces = tuple(Triangle.of(problem.sample.take(test)) for _, test in k_fold(90))
    streamed = replace(problem, sample=None, fold_triangles=lambda folds, seed: pieces)
    search = Stepwise(criterion="cv")
    assert search(streamed).figures["cv"] == pytest.approx(search(problem).figures["cv"])
    for options in [{"criterion": "press"}, {"criterion": "cv", "ordered": True}]:
        with pytest.raises(InputError, match="rows in memory"):
            Stepwise(**options)(streamed)


def f_test(problem, one, other):
    small, large = sorted([one, other], key=len)
    fits = [sm.OLS(*weighted_rows(problem, subset)[::-1]).fit() for subset in (large, small)]
    return fits[0].compare_f_test(fits[1])


def by_p_values(problem, direction, enter, remove):
    path = [first_model(problem, direction)]
    while True:
        now = path[-1]
        p = {m: f_test(problem, now, m)[1] for m in neighbours(problem, now, direction)}
        drops = [m for m in p if len(m) < len(now) and p[m] > remove]
        adds = [m for m in p if len(m) > len(now) and p[m] < enter]
        if not drops and not adds:
            return path
        path.append(max(drops, key=p.get) if drops else min(adds, key=p.get))


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("seed", [1, 2, 3, 4, 6, 7])
def test_p_values_agree_with_a_loop_around_statsmodels(direction, seed):
    problem = mixed(seed)
    options = {"p_enter": 0.1} if direction != "backward" else {}
    options |= {"p_remove": 0.15} if direction != "forward" else {}
    walk = Stepwise(direction=direction, **options)(problem)
    path, log = path_of(walk), walk.path.steps()
    assert path == by_p_values(problem, direction, 0.1, 0.15)
    for step in range(1, len(path)):
        logged = [log[column][step] for column in ("F", "p", "df")]
        assert logged == pytest.approx(f_test(problem, path[step - 1], path[step]), rel=1e-8)


@pytest.mark.parametrize("options", [{}, {"p_enter": 0.05}, {"t_enter": 2}, {"criterion": "cv"}])
def test_a_term_that_later_ones_explain_is_removed(options):
    rng = np.random.default_rng(5)
    a, b, blur, noise = rng.normal(size=(4, 200))
    problem = linear(np.column_stack([a, b, a + b + 0.5 * blur]), a + b + 0.2 * noise)
    walk = Stepwise(**options)(problem)
    assert walk.path.steps()["action"] == ["start", "add", "add", "add", "drop"]
    assert walk.chosen == (0, 1)


@pytest.mark.parametrize("seed", range(4))
def test_thresholds_on_t_and_f(seed):
    x, y = correlated(seed, noise=4)
    kept = list(range(8))
    while min(t := abs(sm.OLS(y, sm.add_constant(x[:, kept])).fit().tvalues[1:])) < 2:
        del kept[t.argmin()]
    for options in [{"t_remove": 2}, {"f_remove": 4}]:
        assert Stepwise(direction="backward", **options)(linear(x, y)).chosen == tuple(kept)


@pytest.mark.parametrize(("df", "residual_df"), [(1, 500), (6, 5000), (1, None), (9, None)])
def test_log_p_past_underflow(df, residual_df):
    law = stats.chi2(df) if residual_df is None else stats.f(df, residual_df)
    top = law.logpdf(20_000)
    tail = integrate.quad(lambda z: np.exp(law.logpdf(20_000 + z) - top), 0, 5000, points=[30])[0]
    test = NestedTest(20_000 / (1 if residual_df else df), df, residual_df or np.inf)
    assert test.p == 0
    assert test.log_p == pytest.approx(top + np.log(tail), abs=1e-3)


def test_forward_until_r2_reaches_a_target():
    problem = linear(*correlated(2, noise=0.4))
    walk = Stepwise(direction="forward", r2_target=0.85)(problem)
    r2 = [1 - refit(problem, subset)[0] / refit(problem, ())[0] for subset in path_of(walk)]
    assert r2[-2] < 0.85 <= r2[-1]
    missed = Stepwise(direction="forward", r2_target=0.9999)(problem)
    assert len(missed.chosen) == 8
    assert "No model on the path reaches" in missed.notes[0]


def test_backward_until_the_terms_are_jointly_significant():
    rng = np.random.default_rng(1)
    problem = linear(rng.normal(size=(60, 15)), rng.normal(size=60))
    walk = Stepwise(direction="backward", p_overall=0.05)(problem)
    p = [f_test(problem, (), subset)[1] for subset in path_of(walk)]
    assert p[-1] <= 0.05 < min(p[:-1])


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("seed", range(4))
def test_a_whole_path_is_ranked_by_one_criterion_and_chosen_by_another(direction, seed):
    problem = mixed(seed)
    path = greedy(problem, direction, loss_by(problem, "aic"), stop=False)
    for choose, by in [("bic", "bic"), (None, "aic")]:
        walk = Stepwise(direction=direction, criterion="aic", stop="never", choose=choose)(problem)
        assert path_of(walk) == path
        assert walk.chosen == min(path, key=loss_by(problem, by))
        assert walk.criterion.name == by


def test_one_criterion_ranks_and_another_stops():
    problem = linear(*correlated(3, p=12, noise=4))
    walk = Stepwise(direction="forward", criterion="p", stop="aic")(problem)
    assert path_of(walk) == greedy(problem, "forward", loss_by(problem, "aic"))


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_the_plateau(direction):
    problem = linear(*correlated(4, p=10))
    walk = Stepwise(direction=direction, plateau=0.02)(problem)
    adjusted = {
        m: sm.OLS(*weighted_rows(problem, m)[::-1]).fit().rsquared_adj for m in path_of(walk)
    }
    near = [m for m in adjusted if adjusted[m] >= max(adjusted.values()) - 0.02]
    assert len(adjusted) == 11
    assert walk.chosen == min(near, key=len) != max(adjusted, key=adjusted.get)


def test_the_one_standard_error_rule():
    problem = linear(*correlated(4, p=10, noise=3))
    walk = Stepwise(direction="forward", one_se=True)(problem)
    path = path_of(walk)
    errors = []
    for split in k_fold(80):
        training = problem.take(split.train)
        own_path = greedy(training, "forward", loss_by(training, "bic"), stop=False)
        errors.append([held_out_error(problem, m, *split) / 8 for m in own_path])
    mean, se = np.mean(errors, axis=0), stats.sem(errors)
    assert walk.figures["cv_se"] == pytest.approx(se)
    assert walk.chosen == path[np.argmax(mean <= mean.min() + se[mean.argmin()])]
    assert walk.chosen != path[mean.argmin()]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_cross_validation_is_not_fooled_by_a_path_through_noise(family):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(100, 80)), rng.integers(2, size=100)
    space = varsel.ModelSpace.from_arrays(x, y, family=family)
    choice = space.forward(one_se=True, max_size=8, folds=5)
    assert choice.terms == []
    assert choice.table.cv[8] > choice.table.cv[0]


def test_a_hold_out_set_that_chooses_has_no_say_in_the_steps():
    problem, split = linear(*correlated(6, p=12, noise=6)), hold_out(80, 0.4)
    walk = Stepwise(direction="forward", choose="holdout", holdout=0.4)(problem)
    training = problem.take(split.train)
    assert path_of(walk) == greedy(training, "forward", loss_by(training, "bic"), stop=False)
    assert walk.chosen == min(path_of(walk), key=lambda m: held_out_error(problem, m, *split))
    assert walk.models[3][1:] == pytest.approx(refit(problem, walk.models[3].subset))


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("max_size", [0, 2])
def test_max_size(direction, max_size):
    problem = linear(*correlated(1, noise=0.1))
    assert len(Stepwise(direction=direction)(problem).chosen) > 2
    assert len(Stepwise(direction=direction, max_size=max_size)(problem).chosen) == max_size


def test_a_starting_model_and_the_candidates_at_each_step():
    problem = mixed(3)
    walk = Stepwise(criterion="aic", start=["x00", "x06"], verbose=True)(problem)
    table = walk.path.candidates()
    assert walk.models[0].subset == (0, 3, 6)
    assert len(table["term"]) == 6 * len(walk.models) == walk.evaluated - 1
    for step, term, rss in zip(table["step"], table["term"], table["rss"], strict=True):
        model = toggled(walk.models[step - 1].subset, problem.terms.index(term))
        assert rss == pytest.approx(refit(problem, model)[0])
    assert list(np.array(table["term"])[table["taken"]]) == walk.path.steps()["term"][1:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p_enter": 0.2, "p_remove": 0.1}, "must not be above"),
        ({"f_enter": 3, "f_remove": 4}, "must not be below"),
        ({"p_enter": 5}, "from 0 to 1"),
        ({"p_enter": 0}, "above 0"),
        ({"p_enter": 0.05, "t_remove": 2}, "only one of"),
        ({"direction": "forward", "p_remove": 0.1}, "no use in forward"),
        ({"direction": "forwards"}, "Did you mean 'forward'"),
        ({"criterion": "presss"}, "Did you mean 'press'"),
        ({"stop": "never"}, "needs a rule to stop"),
        ({"stop": "aic", "p_enter": 0.05}, "two rules"),
        ({"r2_target": 0.8}, "belongs to forward"),
        ({"plateau": 0.01, "choose": "aic"}, "Leave out"),
        ({"one_se": True, "choose": "aic"}, "cross-validation"),
        ({"max_size": 1.5}, "whole number"),
        ({"max_size": 0}, "forced"),
        ({"start": ["x0"]}, "Did you mean"),
        ({"test": "wald"}, "generalised"),
        ({"criterion": "press", "ordered": True}, "earlier rows from later"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Stepwise(**options)(mixed(3))
