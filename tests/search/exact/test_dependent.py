"""Dependent columns: the relaxed bound itself, and searches that lean on it."""

from itertools import combinations

import numpy as np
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
    response,
)

from varsel.search.exact import BestSubset
from varsel.search.exact.gaussian import descent, relaxation, tree
from varsel.search.exact.gaussian.root import Root
from varsel.search.exact.rules import OUT
from varsel.search.exact.tree import Task


def tangled(rng, plain=4, blur=0.0):
    """A year beside its dummies, shares that sum to one, or factors with a level in common."""
    n = 70
    years, shares = rng.permutation(n) % 4, rng.dirichlet(np.ones(3), n)
    kind, grade = dummies(rng, n), dummies(rng, n)
    grade = np.column_stack([kind[:, 0], grade * (1 - kind[:, [0]])])
    tangles = [
        [years, *np.eye(4)[years].T],
        list((shares + blur * rng.standard_normal((n, 3))).T),
        [kind, grade],
        [kind[:, 0] + kind[:, 1], kind[:, 0] - years],
    ]
    blocks = [block for i in rng.permutation(4)[:3] for block in tangles[i]][:8]
    blocks += list(correlated(rng, n, plain).T)
    blocks = [blocks[i] for i in rng.permutation(len(blocks))]
    names = [f"t{i:02}" for i in rng.permutation(len(blocks))]
    return build(blocks, response(rng, blocks), names=names)


@pytest.mark.parametrize("blur", [0, 1e-8])
def test_no_model_fits_better_than_its_relaxed_one_or_is_smaller(blur):
    priced = 0
    for rng in generators("relaxed", 0, 6):
        problem = tangled(rng, 2, blur)
        root = Root.of(problem, np.zeros(len(problem.terms), np.int8), np.zeros((0, 2), int))
        loose = relaxation.relaxed(root, relaxation.dependencies(root))
        assert loose.independent
        priced += len(loose.owner)
        for model in every_model(problem):
            columns, y = (
                loose.upper[:, :-1][:, np.isin(loose.owner, model.subset)],
                loose.upper[:, -1],
            )
            residual = y - columns @ np.linalg.lstsq(columns, y)[0]
            assert residual @ residual <= model.rss * (1 + 1e-12) + loose.margin
            assert loose.rank + columns.shape[1] <= model.rank
    assert priced > 12


@pytest.mark.parametrize("batch", range(2))
def test_probes_lose_no_model(batch, monkeypatch):
    probes, launch = [], tree.launch_relaxed
    monkeypatch.setattr(tree, "launch_relaxed", lambda *given: probes.append(1) or launch(*given))
    monkeypatch.setattr(descent, "_BUDGET", 300 if batch % 2 else 10**6)
    for rng in generators("probes", batch, 6):
        problem, top = tangled(rng), int(rng.choice([1, 1, 5]))
        names, fewest = problem.terms.names, int(rng.choice([0, 0, 5]))
        models = [model for model in every_model(problem) if len(model.subset) >= fewest]
        options = {"top": top, "min_size": fewest, "threads": 1}
        if rng.random() < 0.3:
            models = [model for model in models if 1 in model.subset or 0 not in model.subset]
            options["requires"] = {names[0]: names[1]}
        for criterion in "aic", "bic":
            proof = BestSubset(criterion, **options)(problem)
            assert_same(proof, first(problem, by_criterion(problem, models, proof.criterion), top))
        assert_same(BestSubset(by_size=True, **options)(problem), by_size(problem, models, top))
    assert len(probes) > 20


def test_a_long_dependency_among_weak_terms_costs_few_nodes():
    rng = np.random.default_rng(0)
    x, years = rng.standard_normal((600, 25)), np.arange(600) % 20
    shares = rng.dirichlet(np.ones(5), 600)
    blocks = [*x.T, years, *np.eye(20)[years].T, *shares.T]
    y = x[:, :5].sum(axis=1) + rng.standard_normal(600)
    proof = BestSubset(threads=1)(build(blocks, y))
    assert proof.certificate.stopped is None
    assert proof.evaluated < 3_000
    # Without the year, a dummy and a share there is no dependency, and here no better model.
    plain = BestSubset()(build([*x.T, *np.eye(20)[years].T[1:], *shares.T[1:]], y))
    assert proof.certificate.bound == pytest.approx(plain.certificate.bound)


def test_copies_of_a_term_are_left_out_at_the_start():
    rng = np.random.default_rng(0)
    (a, b, y), kind = rng.standard_normal((3, 40)), dummies(rng, 40)
    blocks = [a, 3 - a, kind, kind[:, ::-1], np.ones(40), b, 2 * b, a + b]
    problem = build(blocks, y, names=list("qpabcdez"), forced=(6,))
    state = Task.whole(BestSubset()._incumbents(problem)).state
    assert np.flatnonzero(state == OUT).tolist() == [0, 3, 4, 5]


@pytest.mark.parametrize("digits", [2, 4, 6])
def test_the_margin_covers_the_rounding_of_both_views(digits):
    for rng in generators("margin", digits, 5):
        turn = np.linalg.qr(rng.standard_normal((8, 8)))[0]
        x = rng.standard_normal((50, 8)) * np.logspace(0, -digits, 8) @ turn
        problem = build(list(x.T), response(rng, [x, np.linalg.qr(x)[0]]))
        root = Root.of(problem, np.zeros(8, np.int8), np.zeros((0, 2), int))
        products, spread = root.upper.T @ root.upper, root.inverse @ root.inverse.T
        slopes = root.inverse @ root.upper[:-1, -1]
        without = [problem.score(tuple(set(range(8)) - {j}))[0] for j in range(8)]
        assert (root.without_each() <= without).all()
        assert root.without_each() == pytest.approx(without, rel=1e-4)
        for size in range(1, 8):
            for held in map(list, combinations(range(8), size)):
                rss, rest = problem.score(held)[0], sorted(set(range(8)) - set(held))
                gain = np.linalg.solve(products[np.ix_(held, held)], products[held, -1])
                cost = np.linalg.solve(spread[np.ix_(rest, rest)], slopes[rest])
                assert abs(root.rss_none - products[held, -1] @ gain - rss) <= root.margin
                assert abs(root.rss_all + slopes[rest] @ cost - rss) <= root.margin
