"""The search gives brute force's answer, on ordinary and on hostile problems."""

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
    ordinary,
    response,
)

from varsel.search.exact import BestSubset

CRITERIA = [
    *("rss", "mse", "r2", "adj_r2", "cp", "cp_james", "cp_frees", "loglik"),
    *("aic", "aicc", "bic", "hqc", "ebic", 3.5),
]


def check(problem, criteria=("aic", "bic"), top=1, max_size=None, rel=1e-9):
    models = every_model(problem, max_size)
    options = {"top": top, "max_size": max_size, "threads": 1}
    assert_same(BestSubset(by_size=True, **options)(problem), by_size(problem, models, top), rel)
    for criterion in criteria:
        proof = BestSubset(criterion, **options)(problem)
        assert_same(proof, first(problem, by_criterion(problem, models, proof.criterion), top), rel)
        assert proof.chosen == proof.models[0].subset


@pytest.mark.parametrize("p", range(2, 15))
def test_every_criterion(p):
    for rng in generators("criteria", p, 30 if p <= 10 else 16 - p):
        check(ordinary(rng, p), CRITERIA)


@pytest.mark.parametrize("p", range(3, 12))
def test_top_models_and_size_limits(p):
    for rng in generators("top", p, 20):
        max_size = int(rng.integers(2, p + 1)) if rng.random() < 0.6 else None
        check(ordinary(rng, p), ("aic", "rss"), top=int(rng.choice([1, 3, 40])), max_size=max_size)


@pytest.mark.parametrize("batch", range(10))
def test_duplicate_constant_and_summed_columns(batch):
    for rng in generators("dependent", batch, 80):
        n = int(rng.integers(30, 60))
        blocks = list(np.round(correlated(rng, n, int(rng.integers(2, 5))) * 64).T)
        factor = dummies(rng, n)
        extras = [
            blocks[0].copy(),
            -3 * blocks[1] + 7,
            blocks[0] + blocks[1],
            np.full(n, 2.5),
            np.zeros(n),
            factor,
            factor[:, 0],
            np.column_stack([factor[:, 1], blocks[0]]),
            np.column_stack([factor, 1 - factor.sum(axis=1)]),
        ]
        blocks += [extras[i] for i in rng.integers(len(extras), size=rng.integers(1, 5))]
        blocks = [blocks[i] for i in rng.permutation(len(blocks))]
        names = [f"t{i}" for i in rng.permutation(len(blocks))]
        forced = (0,) if rng.random() < 0.2 else ()
        problem = build(blocks, response(rng, blocks), names=names, forced=forced)
        max_size = int(rng.integers(1, 6)) if rng.random() < 0.3 else None
        check(problem, ("aic", "rss"), top=int(rng.choice([1, 1, 4])), max_size=max_size)


@pytest.mark.parametrize("digits", range(2, 11))
def test_condition_numbers_up_to_1e10(digits):
    """No two computations agree beyond the conditioning, so near ties may go either way."""
    rel = 1e-9 + 10.0**digits * 1e-13
    for rng in generators("conditioned", digits, 100):
        n, p = int(rng.integers(20, 60)), int(rng.integers(3, 9))
        left = np.linalg.qr(rng.standard_normal((n, p)))[0]
        if rng.random() < 0.5:
            right = np.linalg.qr(rng.standard_normal((p, p)))[0]
            x = left * np.logspace(0, -digits, p) @ right
        else:
            x = left + 0.3 * left[:, ::-1]
            x[:, 0] = x[:, 1 : rng.integers(2, p + 1)].sum(axis=1) + left[:, 0] * 3 / 10.0**digits
        y = left @ (rng.standard_normal(p) * 8 * (rng.random(p) < 0.5)) + rng.standard_normal(n)
        problem = build(list((x * 10.0 ** rng.integers(-6, 7, p)).T), y)
        models = every_model(problem)
        proof = BestSubset(by_size=True)(problem)
        assert proof.certificate.stopped is None
        expected = [model.rss for model in by_size(problem, models)]
        assert [model.deviance for model in proof.models] == pytest.approx(expected, rel=rel)
        proof = BestSubset("bic")(problem)
        best = by_criterion(problem, models, proof.criterion)[0]
        assert proof.certificate.stopped is None
        assert proof.certificate.bound == pytest.approx(
            proof.criterion.value(best.rss, best.rank, problem.baseline), abs=n * rel
        )


@pytest.mark.parametrize("noise", [0, 1e-7, 1e-4])
def test_perfect_and_nearly_perfect_fits(noise):
    for rng in generators("perfect", int(noise * 1e7), 120):
        n, p = int(rng.integers(15, 40)), int(rng.integers(3, 9))
        x = np.round(correlated(rng, n, p) * 16)
        if rng.random() < 0.3:
            x[:, -1] = x[:, 0]
        slopes = rng.integers(1, 5, p) * (rng.random(p) < 0.4)
        slopes[1] = 2
        y = x @ slopes + 3 + noise * rng.standard_normal(n)
        problem = build(list(x.T), y, names=[f"t{i}" for i in rng.permutation(p)])
        if noise and (x[:, -1] == x[:, 0]).all():
            continue  # rounding, magnified by so small an RSS, decides between the twins
        check(problem, ("bic", "r2"), top=int(rng.choice([1, 3])), rel=1e-9 + 1e-4 * (noise > 0))


@pytest.mark.parametrize("p", range(3, 8))
def test_exact_ties_in_a_factorial_design(p):
    x = np.array(np.meshgrid(*[[-1.0, 1.0]] * p)).reshape(p, -1).T
    for rng in generators("ties", p, 25):
        y = x @ rng.integers(0, 3, p) + x.prod(axis=1)
        problem = build(list(x.T), y, names=[f"t{i}" for i in rng.permutation(p)])
        check(problem, ("bic", "rss"), top=int(rng.choice([1, 5])))


@pytest.mark.parametrize("batch", range(5))
def test_more_columns_than_rows(batch):
    for rng in generators("wide", batch, 30):
        n, p = int(rng.integers(6, 13)), int(rng.integers(12, 17))
        blocks = list(correlated(rng, n, p).T)
        if rng.random() < 0.4:
            blocks[3], blocks[5] = blocks[7] * 2, blocks[0] - blocks[1]
        if rng.random() < 0.4:
            blocks[2], blocks[4] = rng.standard_normal((2, n, 2))
        problem = build(blocks, response(rng, blocks), forced=(6,) if rng.random() < 0.3 else ())
        max_size, top = int(rng.integers(1, 5)), int(rng.choice([1, 3]))
        check(problem, ("bic", "ebic"), top=top, max_size=max_size, rel=1e-7)


@pytest.mark.parametrize("batch", range(4))
def test_interactions_obey_marginality(batch):
    for rng in generators("marginality", batch, 25):
        n = int(rng.integers(60, 150))
        mains = [
            dummies(rng, n) if rng.random() < 0.3 else rng.normal(2, 1, (n, 1)) for _ in range(4)
        ]
        pairs = [(a, b) for a in range(4) for b in range(a) if rng.random() < 0.8]
        products = [(mains[a][:, :, None] * mains[b][:, None]).reshape(n, -1) for a, b in pairs]
        parents = {4 + i: (b, a) for i, (a, b) in enumerate(pairs)}
        blocks = mains + products
        check(build(blocks, response(rng, blocks), parents=parents), top=int(rng.choice([1, 4])))
