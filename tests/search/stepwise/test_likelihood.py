import numpy as np
import pytest
import reference
from likelihood_problems import KINDS, oracle, problem_of, random_problem
from numpy.testing import assert_allclose

from varsel.criteria import resolve
from varsel.data.design import design_of
from varsel.families import resolve_family
from varsel.model.problem import make_problem
from varsel.search.backends import backend
from varsel.search.stepwise import Stepwise


def toggled(subset, term):
    return tuple(sorted(set(subset) ^ {term}))


def assert_bounds_hold(problem, rng):
    count = len(problem.terms)
    subset = tuple(np.flatnonzero(rng.random(count) < 0.6).tolist())
    trials = backend(problem, "scorer")(problem, subset, "lr").trials(np.ones(count, bool))
    deviances, ranks = np.array([problem.score(toggled(subset, t)) for t in range(count)]).T
    assert trials.rank.tolist() == ranks.tolist()
    assert (trials.deviance <= deviances * (1 + 1e-8) + 1e-9).all()
    return deviances - trials.deviance


@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_bounds_never_exceed_a_refit_and_are_usually_close(kind):
    slack = []
    for seed in range(40):
        shape = {"factors": seed % 2, "interaction": seed % 3 == 0, "extras": seed % 5 == 0}
        problem = random_problem(seed, *kind, n=[25, 80, 600, 600][seed % 4], **shape)
        slack += list(assert_bounds_hold(problem, np.random.default_rng(seed)))
    assert np.median(slack) < 0.5 + (kind[0] == "negative_binomial")  # its knots may sag by 1


def test_bounds_and_ranks_hold_with_dependent_columns_and_separation():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(40, 7))
        x[:, 2], x[:, 4], x[:, 6] = x[:, 0] + x[:, 5], x[:, 4] > 1.2, x[:, 1] + 1e-7 * x[:, 6]
        assert_bounds_hold(problem_of(x, 2 * x[:, 2] + rng.logistic(size=40) > 0), rng)


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_screening_leaves_the_path_of_full_refits(kind, direction):
    for seed in range(4):
        problem = random_problem(seed, *kind, count=8, factors=True)

        def aic(subset, problem=problem):
            return resolve("aic", problem.baseline).value(*problem.score(subset), problem.baseline)

        path = [tuple(range(8)) if direction == "backward" else ()]
        while True:
            here = path[-1]
            banned = {"forward": here, "backward": set(range(8)) - set(here), "both": ()}[direction]
            best = min([here, *(toggled(here, t) for t in range(8) if t not in banned)], key=aic)
            if best == here:
                break
            path.append(best)
        walk = Stepwise(direction=direction, criterion="aic")(problem)
        assert [model.subset for model in walk.models] == path


@pytest.mark.parametrize("kind", KINDS[:4] + KINDS[-1:], ids="-".join)
def test_score_and_wald_statistics_match_statsmodels(kind):
    problem = random_problem(5, *kind, n=300, count=3, factors=True)
    small, large = oracle(problem, (0, 2)), oracle(problem, (0, 1, 2))
    factor = problem.terms.columns((1,))
    expected = {
        "score": small.score_test(exog_extra=problem.sample.x[:, factor], observed=False)[0][0],
        "wald": large.wald_test(np.eye(len(large.params))[factor + 1], scalar=True).statistic,
    }
    for test, statistic in expected.items():
        for start in (0, 2), (0, 1, 2):
            scorer = backend(problem, "scorer")(problem, start, test)
            change = scorer.trials(np.ones(3, bool)).deviance[1] - scorer.deviance
            assert_allclose(change, statistic if 1 in start else -statistic, rtol=1e-7)


@pytest.mark.parametrize("answer", reference.answers("glm"))
def test_paths_match_r(answer):
    family = resolve_family(answer["family"])
    design = design_of(answer["formula"], reference.data(answer["data"]), family=family)
    problem = make_problem(design.sample, design.terms, family=family)
    walk = Stepwise(direction=answer["direction"], criterion=answer["criterion"])(problem)
    values = [walk.criterion.value(m.deviance, m.rank, problem.baseline) for m in walk.models]
    assert_allclose(values, answer["step_criterion"], rtol=1e-9)
    assert_allclose(walk.models[-1].deviance, answer["deviance"], rtol=1e-9)
    chosen = design.terms.names_of(walk.chosen)
    assert sorted(sorted(t.split(":")) for t in chosen) == sorted(
        sorted(t.split(":")) for t in answer["terms"]
    )
