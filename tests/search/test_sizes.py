"""The size of the best subset by cross-validation, and users' own folds."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from search_cases import correlated, held_out_error, refit
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

import varsel
from varsel.folds import k_fold
from varsel.options.search import HeldOutOptions
from varsel.search.validation import Measure


def best_of(problem, size):
    return min(combinations(range(6), size), key=lambda subset: refit(problem, subset)[0])


@pytest.mark.parametrize("seed", range(3))
def test_the_exact_search_is_repeated_in_each_fold(seed):
    space = varsel.ModelSpace.from_arrays(*correlated(seed, p=6, noise=4))
    problem, errors = space.problem, []
    for split in k_fold(80, 5):
        models = [best_of(problem.take(split.train), size) for size in range(7)]
        errors.append([held_out_error(problem, model, *split) / 16 for model in models])
    mean, se = np.mean(errors, axis=0), np.std(errors, axis=0, ddof=1) / 5**0.5
    simple, best = (
        space.best_by_size("cv", folds=5),
        space.best_by_size("cv", folds=5, one_se=False),
    )
    assert list(simple.table.cv) == pytest.approx(mean)
    assert list(simple.table.cv_se) == pytest.approx(se)
    size = np.argmax(mean <= mean.min() + se[mean.argmin()])
    assert simple.terms == problem.terms.names_of(best_of(problem, size))
    assert best.terms == problem.terms.names_of(best_of(problem, mean.argmin()))
    assert simple.optimal


def test_a_size_from_searches_that_were_cut_short_is_not_called_optimal():
    rng = np.random.default_rng(0)
    space = varsel.ModelSpace.from_arrays(rng.normal(size=(90, 45)), rng.normal(size=90))
    choice = space.best_by_size("cv", folds=2, node_limit=5, threads=1)
    assert not choice.optimal
    assert "In 2 of the folds the search stopped early" in str(choice)


def table(n=60):
    x, y = correlated(5, n, 4)
    return pd.DataFrame(x, columns=list("abcd")).assign(y=y, fold=np.arange(n) * 3 // n)


@pytest.mark.parametrize("search", ["forward", "lasso", "ridge", "best"])
def test_each_form_of_the_same_folds_gives_the_same_errors(search):
    frame, options = table(), {"by_size": True} if search == "best" else {}
    space = varsel.ModelSpace("y ~ . - fold", frame)
    masks = [(frame.fold != k, frame.fold == k) for k in range(3)]
    forms = ["fold", frame.fold.map("xyz".__getitem__), KFold(3), KFold(3).split(frame), masks]
    errors = [list(space.select(search, "cv", folds=form, **options).table.cv) for form in forms]
    assert errors[1:] == [pytest.approx(errors[0])] * 4
    assert errors[0] != list(space.select(search, "cv", folds=3, **options).table.cv)


def test_labels_follow_their_rows_when_some_are_left_out():
    frame = table()
    frame.loc[[3, 4, 30], "y"] = np.nan
    ours, theirs = (
        varsel.ModelSpace("y ~ . - fold", each).forward("cv", folds=each.fold).table.cv
        for each in (frame, frame.dropna())
    )
    assert list(ours) == pytest.approx(list(theirs))


@pytest.mark.parametrize(
    ("name", "folds"), [("cv", 4), ("cv", GroupKFold(3)), ("holdout", 4), ("press", 4)]
)
def test_clusters_stay_together(name, folds):
    frame = table(120).assign(site=np.arange(120) % 30)
    problem = varsel.ModelSpace("y ~ a + b", frame, cluster="site").problem
    for train, test in Measure(name, HeldOutOptions(folds=folds)).splits(problem):
        assert len(train) + len(test) == 120
        assert not set(frame.site[train]) & set(frame.site[test])


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        ([0, 1] * 5, "10 labels for the table's 60 rows"),
        ([0] * 60, "at least two folds"),
        ([0, 1, np.nan] * 20, "no label for row 3"),
        ([([0, 1, 2], [2, 3])] * 2, "both trained on and tested"),
        ([([0, 1, 2], [60])] * 2, "from 0 to 59"),
        (GroupKFold(3), "`cluster`"),
        (StratifiedKFold(3), "could not split"),
    ],
)
def test_bad_folds_are_refused(folds, message):
    with pytest.raises(varsel.InputError, match=message):
        varsel.ModelSpace("y ~ . - fold", table()).lasso("cv", folds=folds)
