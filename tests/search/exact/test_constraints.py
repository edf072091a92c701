"""With constraints, the proof holds over the models that satisfy them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from subsets import (
    assert_same,
    build,
    by_criterion,
    by_size,
    correlated,
    dummies,
    every_model,
    generators,
    ordinary,
    response,
)

import varsel
from varsel.errors import InputError
from varsel.search.exact import BestSubset


def check(problem, allowed, top=1, **options):
    models = [model for model in every_model(problem) if allowed(model.subset)]
    if not models:
        with pytest.raises(InputError, match="No model satisfies the constraints"):
            BestSubset(**options)(problem)
        return
    proof = BestSubset("aic", top=top, **options)(problem)
    assert_same(proof, by_criterion(problem, models, proof.criterion)[:top])
    proof = BestSubset(by_size=True, top=top, **options)(problem)
    assert_same(proof, by_size(problem, models, top))


@pytest.mark.parametrize("p", range(4, 11))
def test_sizes_exclusions_and_requirements(p):
    for rng in generators("logic", p, 25):
        problem = ordinary(rng, p)
        names = problem.terms.names
        groups = [rng.permutation(p)[: rng.integers(2, 4)] for _ in range(rng.integers(3))]
        needs = dict(rng.permutation(p)[:2] for _ in range(rng.integers(4)))
        fewest, most = sorted(rng.integers(2, p + 1, 2).tolist())

        def allowed(subset, groups=groups, needs=needs, fewest=fewest, most=most):
            return (
                fewest <= len(subset) <= most
                and all(len(set(group) & set(subset)) <= 1 for group in groups)
                and all(b in subset for a, b in needs.items() if a in subset)
            )

        check(
            problem,
            allowed,
            top=int(rng.choice([1, 3])),
            min_size=fewest,
            max_size=most,
            exclusive=[[names[term] for term in group] for group in groups],
            requires={names[a]: names[b] for a, b in needs.items()},
        )


def ols(problem, subset):
    x = problem.sample.x[:, problem.terms.columns(subset)]
    return sm.OLS(problem.sample.y, np.column_stack([np.ones(len(x)), x])).fit()


def small(rng, factors=False):
    blocks = list(correlated(rng, 40, 6).T)
    if factors:
        blocks[2] = dummies(rng, 40)
    return build(blocks, response(rng, blocks), forced=(0,) if rng.random() < 0.2 else ())


def test_signs():
    for rng in generators("signs", 0, 20):
        problem, signs = small(rng), rng.integers(-1, 2, 6)

        def allowed(subset, problem=problem, signs=signs):
            return (ols(problem, subset).params[1:] * signs[list(subset)] >= 0).all()

        check(problem, allowed, signs={f"t{t:02}": s for t, s in enumerate(signs.tolist()) if s})


def test_a_limit_on_generalised_vifs():
    for rng in generators("vif", 0, 30):
        problem, limit = small(rng, rng.random() < 0.5), rng.choice([1.2, 2, 5])
        correlations = np.corrcoef(problem.sample.x.T)

        def volume(terms, problem=problem, correlations=correlations):
            columns = problem.terms.columns(terms)
            return np.linalg.det(correlations[np.ix_(columns, columns)])

        def allowed(subset, volume=volume, limit=limit):
            return all(
                volume([t]) * volume(set(subset) - {t}) / volume(subset) <= limit for t in subset
            )

        check(problem, allowed, top=2, max_vif=limit)


def test_a_limit_on_p_values_tests_a_factor_whole_and_spares_forced_terms():
    for rng in generators("p", 0, 12):
        problem, limit = small(rng, rng.random() < 0.5), rng.choice([0.001, 0.05, 0.3])
        fits = {model.subset: ols(problem, model.subset) for model in every_model(problem)}

        def allowed(subset, problem=problem, fits=fits, limit=limit):
            return all(
                fits[subset].compare_f_test(fits[tuple(t for t in subset if t != term)])[1] <= limit
                for term in subset
                if term not in problem.forced
            )

        check(problem, allowed, max_p=limit)


@pytest.mark.parametrize("criterion", ["bic", "cp", "adj_r2"])
def test_all_models_within_a_distance(criterion):
    for rng in generators("within", 0, 15):
        problem, distance = ordinary(rng, 8), 0.01 if criterion == "adj_r2" else 4
        proof = BestSubset(criterion, within=distance)(problem)
        models = by_criterion(problem, every_model(problem), proof.criterion)
        losses = [proof.criterion.loss(m.rss, m.rank, problem.baseline) for m in models]
        close = [m for m, loss in zip(models, losses, strict=True) if loss <= losses[0] + distance]
        assert_same(proof, close)
        assert_same(BestSubset(criterion, within=distance, top=3)(problem), close[:3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "`top`"),
        ({"min_size": 3, "max_size": 2}, "`min_size`"),
        ({"max_vif": 0.5}, "`max_vif`"),
        ({"max_p": 5}, "`max_p`"),
        ({"time_limit": -1}, "`time_limit`"),
        ({"within": 2, "by_size": True}, "`within`"),
        ({"signs": {"t01": 2}}, "'t01' must be"),
        ({"exclusive": [["t01"]]}, "two terms or more"),
        ({"requires": {"t01": "t1"}}, "Did you mean"),
        ({"min_size": 7}, "No model satisfies"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        BestSubset(**options)(small(np.random.default_rng(0)))


@pytest.mark.parametrize("errors", [{"cov": "HC1"}, {"cluster": "site"}])
@pytest.mark.parametrize("limit", [{"max_p": 0.1}, {"max_vif": 1.6}])
def test_limits_judge_the_fit_that_is_reported(errors, limit):
    """A sandwich has its own p-values, and a Wald statistic's triangle has other VIFs."""
    for rng in generators("robust", 0, 3):
        frame = pd.DataFrame(correlated(rng, 60, 5), columns=list("abcde"))
        noise = rng.standard_normal(60) / (0.3 + frame["a"] ** 2)
        frame = frame.assign(y=0.2 * frame.sum(axis=1) + noise, site=np.arange(60) % 12)
        space = varsel.ModelSpace("y ~ a + b + c + d + e", frame, **errors)
        expected = []
        for terms in space.best("aic", top=32).table["terms"]:
            fit = space.fit(list(terms))
            values = fit.coefficients["p"].iloc[1:] if "max_p" in limit else np.ravel(fit.vif)
            expected += [terms] * all(value <= next(iter(limit.values())) for value in values)
        assert space.best("aic", top=32, **limit).table["terms"].tolist() == expected
