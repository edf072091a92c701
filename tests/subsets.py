"""Seeded least-squares problems, and every one of their models by brute force."""

from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import pytest

from varsel.model.linear import LinearProblem
from varsel.sample import Sample
from varsel.terms import Terms


def generators(kind, batch, count):
    return (np.random.default_rng([*kind.encode(), batch, seed]) for seed in range(count))


def build(blocks, y, *, names=None, parents=None, forced=(), **sample):
    """A problem with one term for each block of columns."""
    blocks = [np.reshape(block, (len(y), -1)) for block in blocks]
    names = tuple(names or (f"t{i:02}" for i in range(len(blocks))))
    starts = np.cumsum([0] + [block.shape[1] for block in blocks])
    columns = tuple(f"c{i}" for i in range(starts[-1]))
    terms = Terms(names, starts, columns, np.zeros(len(columns), bool), parents or {})
    return LinearProblem.of(Sample(np.hstack(blocks), y, **sample), terms, forced=tuple(forced))


def correlated(rng, n, p):
    mixing = np.eye(p) + rng.choice([0, 0.3, 1.0]) * rng.standard_normal((p, p))
    return rng.standard_normal((n, p)) @ mixing


def dummies(rng, n):
    levels = rng.integers(3, 6)
    return np.eye(levels)[rng.permutation(np.arange(n) % levels)][:, 1:]


def response(rng, blocks, noise=1.0):
    x = np.column_stack(blocks)
    slopes = rng.standard_normal(x.shape[1]) * (rng.random(x.shape[1]) < 0.5)
    slopes *= rng.choice([0.2, 1.0]) / np.maximum(x.std(axis=0), 1e-9)
    return x @ slopes + noise * rng.standard_normal(len(x))


def ordinary(rng, p, n=None):
    """Correlated columns, and by chance factors, weights, forced terms and no intercept."""
    n = n or int(rng.integers(5 * p + 5, 150))
    blocks, factors = list(correlated(rng, n, p).T), rng.choice([0, 0, 0.3, 0.8])
    blocks = [dummies(rng, n) if rng.random() < factors else block for block in blocks]
    return build(
        blocks,
        response(rng, blocks),
        weights=rng.uniform(0.2, 3, n) if rng.random() < 0.3 else None,
        intercept=bool(rng.random() < 0.8),
        forced=sorted(rng.permutation(p)[: rng.choice([0, 0, 1, 2])].tolist()),
    )


class Model(NamedTuple):
    subset: tuple
    rss: float
    rank: int


def design(problem):
    """The weighted, centred columns at length 1, and the response."""
    sample = problem.sample
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    both = np.column_stack([sample.x, sample.y])
    if sample.intercept:
        both = both - both[0]
        both -= np.average(both, axis=0, weights=weights)
    both = both * np.sqrt(weights)[:, None]
    lengths = np.linalg.norm(both[:, :-1], axis=0)
    return both[:, :-1] / np.where(lengths > 0, lengths, 1), both[:, -1]


def every_model(problem, most=None):
    """By singular values, each model that obeys marginality and has residual degrees of freedom."""
    x, y = design(problem)
    both = np.linalg.qr(np.column_stack([x, y]), mode="r")
    terms, by_width = problem.terms, {}
    optional = [term for term in range(len(terms)) if term not in problem.forced]
    for extra in range((len(terms) if most is None else most) - len(problem.forced) + 1):
        for more in combinations(optional, extra):
            subset = tuple(sorted(problem.forced + more))
            if all(set(terms.parents.get(term, ())) <= set(subset) for term in subset):
                columns = [c for t in subset for c in range(terms.starts[t], terms.starts[t + 1])]
                by_width.setdefault(len(columns), []).append((subset, columns))
    models = []
    for group in by_width.values():
        stacked = both[:, np.array([columns for _, columns in group], int)].transpose(1, 0, 2)
        left, values, _ = np.linalg.svd(stacked, full_matrices=False)
        left = left * (values > 1e-12)[:, None, :]
        residuals = both[:, -1] - np.einsum("mij,mj->mi", left, both[:, -1] @ left)
        rss = np.maximum((residuals**2).sum(axis=1), problem.triangle.residual_floor)
        ranks = (values > 1e-12).sum(axis=1) + problem.sample.intercept
        models += map(Model, (subset for subset, _ in group), rss, ranks.tolist())
    return [model for model in models if model.rank < problem.n]


def ranked(problem, models, values, tie=1e-10):
    """From the lowest value up. Ties go to the smaller model, then the first by name."""
    order, group, leader = [], -1, -np.inf
    for position in np.argsort(values):
        if not values[position] - leader <= tie:
            group, leader = group + 1, values[position]
        subset = models[position].subset
        order.append((group, len(subset), sorted(problem.terms.names_of(subset)), position))
    return [models[position] for *_, position in sorted(order) if values[position] < np.inf]


def distinct(problem, models):
    """The first of the models that share a span, which a random vector's projection identifies."""
    x, _ = design(problem)
    probe, seen = np.random.default_rng(0).standard_normal(len(x)), []
    for model in models:
        columns = x[:, problem.terms.columns(model.subset)]
        projection = columns @ np.linalg.lstsq(columns, probe, rcond=1e-12)[0]
        if not seen or np.abs(np.array(seen) - projection).max(axis=1).min() > 1e-7:
            seen.append(projection)
            yield model


def first(problem, models, top):
    if top == 1 or problem.triangle.independent:
        return models[:top]
    return list(islice(distinct(problem, models), top))


def by_criterion(problem, models, criterion):
    rss, ranks = [model.rss for model in models], [model.rank for model in models]
    if not criterion.penalises:
        return ranked(problem, models, np.log(rss))
    return ranked(problem, models, criterion.loss(rss, ranks, problem.baseline), tie=1e-9)


def by_size(problem, models, top=1):
    best = []
    for size in sorted({len(model.subset) for model in models}):
        alike = [model for model in models if len(model.subset) == size]
        best += first(problem, ranked(problem, alike, np.log([model.rss for model in alike])), top)
    return best


def assert_same(proof, expected, rel=1e-9):
    assert (proof.certificate.stopped, proof.certificate.gap) == (None, 0)
    assert [model.subset for model in proof.models] == [model.subset for model in expected]
    assert [model.rank for model in proof.models] == [model.rank for model in expected]
    assert [m.deviance for m in proof.models] == pytest.approx([m.rss for m in expected], rel=rel)
