import numpy as np
import pytest
from search_cases import correlated, held_out_error, linear, mixed, refit, toggled

from varsel.options.search import HeldOutOptions
from varsel.search.stepwise.gaussian import GaussianScorer
from varsel.search.validation import Measure


def wander(problem, seed, steps):
    """The scorer and its model along random moves."""
    scorer, subset = GaussianScorer(problem.triangle, problem.terms.starts), ()
    for term in np.random.default_rng(seed).integers(len(problem.terms), size=steps).tolist():
        scorer.move(term)
        subset = toggled(subset, term)
        yield scorer, subset


def check_trials(problem, seed, steps, oracle, rel):
    every = np.ones(len(problem.terms), bool)
    for scorer, subset in wander(problem, seed, steps):
        deviance, rank, _ = scorer.trials(every)
        expected = [oracle(toggled(subset, term)) for term in range(len(every))]
        assert list(rank) == [rank for _, rank in expected]
        assert deviance == pytest.approx([rss for rss, _ in expected], rel=rel)
        assert (scorer.deviance, scorer.rank) == pytest.approx(oracle(subset), rel=rel)


@pytest.mark.parametrize("seed", range(12))
def test_trials_equal_refits_with_factors_and_dependent_columns(seed):
    problem = mixed(seed, dependent=True)
    check_trials(problem, seed, 30, lambda subset: refit(problem, subset), 1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_rounding_does_not_build_up_through_ill_conditioned_models(seed):
    x, y = correlated(seed, 40, 6)
    x[:, 1] = x[:, 0] + 1e-8 * x[:, 1]
    x[:, 3] = x[:, 2] - x[:, 4] + 1e-5 * x[:, 3]
    problem = linear(x * 10.0 ** np.arange(-6, 12, 3), y)
    check_trials(problem, seed, 150, problem.score, 1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_a_total_is_redundant_beside_parts_of_any_scale(seed):
    x, y = correlated(seed, 40, 4)
    x[:, 1] *= 1e-7
    problem = linear(np.column_stack([x, x[:, 0] + x[:, 1]]), y)
    check_trials(problem, seed, 60, problem.score, 1e-6)


def test_the_basis_grows_past_its_first_room():
    problem = linear(*correlated(0, 120, 300))
    scorer = GaussianScorer(problem.triangle, problem.terms.starts, tuple(range(100)))
    subset = tuple(range(20, 110))
    assert scorer.visit(subset)[1:] == pytest.approx(refit(problem, subset))
    assert scorer.visit(tuple(range(200))).rank == 120


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("measure", "ordered"),
    [("cv", False), ("cv", True), ("holdout", False), ("holdout", True), ("press", False)],
)
def test_held_out_errors_equal_refits(seed, measure, ordered):
    problem = mixed(seed, n=60)
    measure = Measure(measure, HeldOutOptions(folds=4, seed=seed, ordered=ordered, gap=1))
    for fold, split in zip(measure.folds(problem), measure.splits(problem), strict=True):
        assert fold.n == len(split.test)
        for scorer, subset in wander(fold.train, seed, 10):
            expected = held_out_error(problem, subset, *split)
            assert scorer.deviance_on(fold.test) == pytest.approx(expected, 1e-9)


def test_press_is_infinite_where_a_row_has_a_column_to_itself():
    x, y = correlated(0, 20, 2)
    problem = linear(np.column_stack([x, np.arange(20) == 4]), y)
    press = Measure("press", HeldOutOptions()).error_of_models(problem)
    assert press((0, 1)) < press((0, 2)) == np.inf
