"""Where other stepwise tools have gone wrong."""

import tracemalloc
from itertools import permutations

import numpy as np
import pytest
from search_cases import chosen_names, correlated, linear, path_of

from varsel.errors import InputError
from varsel.search.lasso import Lasso
from varsel.search.stepwise import Stepwise

SEARCHES = [
    Stepwise(direction="forward"),
    Stepwise(direction="backward"),
    Stepwise(),
    Stepwise(criterion="cp"),
    Stepwise(criterion="cv"),
    Stepwise(direction="forward", p_enter=0.05),
    Stepwise(direction="backward", p_remove=0.05),
    Stepwise(direction="backward", criterion="press"),
    Stepwise(direction="forward", stop="never"),
    Stepwise(direction="backward", stop="never"),
    Lasso(),
]


@pytest.mark.parametrize("options", [{}, {"p_remove": 0.01}])
def test_backward_may_remove_everything_or_nothing(options):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(100, 4)), rng.normal(size=100)
    search = Stepwise(direction="backward", **options)
    assert search(linear(x, noise)).chosen == ()
    assert path_of(search(linear(x, x.sum(axis=1) + noise))) == [(0, 1, 2, 3)]


@pytest.mark.parametrize("search", SEARCHES)
def test_a_perfect_fit_gives_the_smallest_perfect_model(search):
    x = np.random.default_rng(1).normal(size=(40, 6))
    problem = linear(x, 3 + 2 * x[:, 1] - x[:, 4])
    outcome = search(problem)
    assert outcome.chosen == (1, 4)
    assert not np.isnan(outcome.path.steps().get("p", [0])[1:]).any()


@pytest.mark.parametrize("search", SEARCHES)
def test_ties_follow_the_names_in_any_column_order_or_units(search):
    a, b, c, noise = np.random.default_rng(2).normal(size=(4, 60))
    columns = {"a": a, "copy": -1000 * a, "b": b, "c": c, "constant": np.full(60, 7.0)}
    for names in list(permutations(columns))[::7]:
        problem = linear(np.column_stack([columns[n] for n in names]), 3 * a + b + noise / 9, names)
        assert set(chosen_names(problem, search(problem))) - {"c"} == {"a", "b"}


@pytest.mark.parametrize("search", SEARCHES[:3])
def test_a_total_can_beat_its_parts(search):
    a, b, noise = np.random.default_rng(3).normal(size=(3, 200))
    columns = {"a": a, "b": b, "total": a + b}
    for names in permutations(columns):
        problem = linear(np.column_stack([columns[n] for n in names]), a + b + noise, names)
        assert chosen_names(problem, search(problem)) == ["total"]


def test_the_strongest_term_enters_first_when_p_values_underflow():
    rng = np.random.default_rng(4)
    levels = np.eye(4)[rng.integers(4, size=20_000)][:, 1:]
    x = np.column_stack([rng.normal(size=(20_000, 2)), levels])
    problem = linear(x, x @ [1, 2, 3, 3, -1] + rng.normal(size=20_000), widths=[1, 1, 3])
    log = Stepwise(direction="forward", p_enter=0.05)(problem).path.steps()
    assert log["term"][1:] == ["x01", "x02", "x00"]
    assert log["p"][1:] == [0, 0, 0]


def test_a_difference_in_the_ninth_digit_counts():
    a, b = np.linalg.qr(np.random.default_rng(5).normal(size=(30, 2)))[0].T
    problem = linear(np.column_stack([a, b]), a + (1 + 1e-9) * b, intercept=False)
    assert Stepwise(direction="forward", max_size=1)(problem).chosen == (1,)


@pytest.mark.parametrize("search", SEARCHES)
def test_forced_terms_always_stay(search):
    x, _ = correlated(6)
    problem = linear(x, x[:, 0] + np.random.default_rng(0).normal(size=80), forced=(2, 5, 7))
    assert all({2, 5, 7} <= set(subset) for subset in path_of(search(problem)))


@pytest.mark.parametrize("search", SEARCHES)
def test_an_interaction_comes_after_its_parents_and_goes_before_them(search):
    a, b, c, noise = np.random.default_rng(7).normal(size=(4, 80))
    x = np.column_stack([a, b, c, a * b, a * c])
    problem = linear(x, 2 * a + 2 * b + 3 * a * b + noise, parents={3: (0, 1), 4: (0, 2)})
    path = path_of(search(problem))
    assert all(problem.terms.with_parents(subset) == subset for subset in path)
    assert any(3 in subset for subset in path)


def test_too_few_rows_for_the_full_model():
    x, y = correlated(8, n=12, p=20)
    problem = linear(x, y)
    with pytest.raises(InputError, match=r"20 columns for 12 rows.*forward"):
        Stepwise(direction="backward")(problem)
    with pytest.raises(InputError, match="variance"):
        Stepwise(direction="forward", criterion="cp")(problem)
    assert Stepwise(direction="forward", criterion="cp")(linear(x, y, variance=2.0)).chosen
    walk = Stepwise(direction="forward", stop="never", choose="aicc")(problem)
    assert [model.rank for model in walk.models] == list(range(1, 12))
    assert "degrees of freedom ran out" in walk.notes[0]
    assert len(walk.chosen) < 10


def test_backward_by_aicc_leaves_a_start_where_it_is_infinite():
    walk = Stepwise(direction="backward", criterion="aicc")(linear(*correlated(9, n=10, p=8)))
    assert len(walk.chosen) < 8


@pytest.mark.parametrize("search", [Stepwise(direction="forward"), Stepwise(), Lasso()])
def test_wide_data_finds_signal_and_not_noise(search):
    sizes = []
    for seed, (n, p) in enumerate([(20, 300), (50, 60), (100, 2000)] * 4):
        rng = np.random.default_rng(seed)
        x, noise = rng.normal(size=(n, p)), rng.normal(size=n)
        outcome = search(linear(x, noise))
        sizes.append(len(outcome.chosen))
    assert max(sizes) <= 2
    assert np.mean(sizes) < 0.5
    assert outcome.criterion.name == "ebic"
    assert search(linear(x, 2 * x[:, :3].sum(axis=1) + noise)).chosen == (0, 1, 2)


@pytest.mark.parametrize(
    "search", [Stepwise(direction="forward", criterion="rss", max_size=30), Lasso()]
)
def test_wide_data_is_not_copied(search):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 8000))
    problem = linear(x, rng.normal(size=400))
    search(problem)
    tracemalloc.start()
    search(problem)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
