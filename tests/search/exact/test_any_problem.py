"""The tree that needs only scores, the heuristics that start every tree, and the certificate."""

import pickle

import numpy as np
import pandas as pd
import pytest
from subsets import (
    assert_same,
    build,
    by_criterion,
    by_size,
    correlated,
    dummies,
    every_model,
    first,
    generators,
    ordinary,
    response,
)

import varsel
from varsel.search.backends import BACKENDS
from varsel.search.exact import BestSubset
from varsel.search.exact.gaussian import tree
from varsel.search.exact.heuristics import Heuristics
from varsel.search.stepwise import Stepwise


@pytest.fixture
def scores_only(monkeypatch):
    monkeypatch.setitem(BACKENDS["LinearProblem"], "tree", "exact.tree:ScoreTree")


def awkward(rng):
    """With a total beside its parts, a factor, an interaction, and sometimes too few rows."""
    n = int(rng.choice([8, 60]))
    a, b, c, d = np.round(correlated(rng, n, 4) * 64).T
    blocks = [a, b, c, a + b, dummies(rng, n), c * d, d, 2 * d]
    return build(blocks, response(rng, blocks), parents={5: (2, 6)})


def loss(problem, outcome):
    return outcome.criterion.loss(*problem.score(outcome.chosen), problem.baseline)


@pytest.mark.parametrize("make", [awkward, lambda rng: ordinary(rng, 8)])
def test_scores_alone_give_brute_forces_answer(make, scores_only):
    for rng in generators("scores", 0, 20):
        problem, top, most = make(rng), int(rng.choice([1, 4])), int(rng.choice([3, 8]))
        models, options = every_model(problem, most), {"top": top, "max_size": most, "threads": 1}
        proof = BestSubset("aic", **options)(problem)
        assert_same(
            proof, first(problem, by_criterion(problem, models, proof.criterion), top), 1e-7
        )
        if most == 3:
            proof = BestSubset(by_size=True, **options)(problem)
            assert_same(proof, by_size(problem, models, top), 1e-7)


def test_scores_alone_prove_25_candidates_in_few_fits(scores_only):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 25))
    proof = BestSubset(threads=1)(build(x.T, x[:, :6].sum(axis=1) + rng.normal(0, 2, 500)))
    assert (proof.chosen, proof.certificate.stopped) == ((0, 1, 2, 3, 4, 5), None)
    assert proof.evaluated < 2_000


@pytest.mark.parametrize("rows", [50, 200])
def test_a_stopped_search_never_loses_to_a_stepwise_one(rows, scores_only):
    for rng in generators("seeds", rows, 4):
        blocks = list(correlated(rng, rows, 60).T)
        problem = build(blocks, response(rng, blocks, noise=3))
        stopped = BestSubset("ebic", node_limit=1, threads=1)(problem)
        assert stopped.certificate.stopped
        for direction in ["forward", "both", "backward"][: 2 + (rows > 60)]:
            walk = Stepwise(criterion="ebic", direction=direction)(problem)
            assert loss(problem, stopped) <= loss(problem, walk)


def test_no_swap_improves_the_heuristics_answer():
    gains = 0
    for rng in generators("swaps", 0, 8):
        blocks = list((rng.standard_normal((80, 8)) @ rng.normal(size=(8, 25))).T)
        blocks = [block + 0.2 * rng.standard_normal(80) for block in blocks]
        problem = build(blocks, response(rng, blocks, noise=2))
        incumbents = BestSubset("bic")._incumbents(problem)
        heuristics = Heuristics(incumbents, lambda: False)
        heuristics.stepwise()
        before = incumbents.best()
        heuristics.further()
        best = incumbents.best()
        gains += best != before
        for old in best.subset:
            for new in set(range(25)) - set(best.subset):
                assert problem.score(tuple({*best.subset, new} - {old}))[0] > best.deviance
    assert gains


@pytest.mark.parametrize("options", [{"top": 3}, {"within": 3}, {"by_size": True}, {"top": 500}])
def test_no_unlisted_model_is_below_the_floor(options):
    for rng in generators("floor", 0, 5):
        problem = ordinary(rng, 7)
        proof = BestSubset("aic", **options)(problem)
        listed = {model.subset for model in proof.models}
        rest = [model for model in every_model(problem) if model.subset not in listed]
        losses = [proof.criterion.loss(m.rss, m.rank, problem.baseline) for m in rest]
        assert proof.certificate.floor <= min(losses, default=np.inf) + 1e-7
        assert (proof.certificate.floor < np.inf) == bool(rest)
        if "by_size" not in options:
            assert proof.certificate.floor >= loss(problem, proof) + options.get("within", 0) - 1e-7


def test_the_nearby_sizes_survive_pickling():
    problem = ordinary(np.random.default_rng(1), 9)
    proof = BestSubset()(problem)
    near = pickle.loads(pickle.dumps(proof)).certificate.nearby()
    assert near.figures["proved"].all()
    best = {model.subset for model in by_size(problem, every_model(problem))}
    assert {proof.chosen} < {model.subset for model in near.models} <= best | {proof.chosen}


@pytest.mark.parametrize("spare", [False, True])
def test_factors_too_wide_for_one_descent_are_branched_on(spare, monkeypatch):
    monkeypatch.setattr(tree, "MOST_COLUMNS", 8)
    for rng in generators("factors", spare, 6):
        factors = [np.eye(k)[rng.permutation(150) % k][:, int(not spare) :] for k in (12, 7, 6)]
        blocks = [*correlated(rng, 150, 3).T, *factors]
        problem = build(blocks, response(rng, blocks))
        models, proof = every_model(problem), BestSubset("aic", top=2)(problem)
        assert_same(proof, by_criterion(problem, models, proof.criterion)[:2])
        assert_same(BestSubset(by_size=True)(problem), by_size(problem, models))


def test_a_line_beside_its_spline_is_listed_once():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.uniform(1, 9, 90), "y": rng.standard_normal(90)})
    table = varsel.ModelSpace("y ~ dose + ns(dose, 3)", frame).best("aic", top=10).table
    assert sorted(map(len, table["terms"])) == [0, 1, 1]
