"""Seeded Cox, ordinal and multinomial problems, and their likelihoods written out plainly."""

from itertools import combinations

import numpy as np
from scipy.special import expit, logsumexp

from varsel.families import resolve_family
from varsel.model.problem import make_problem
from varsel.sample import Sample
from varsel.terms import Terms

KINDS = ("cox", "ordinal", "multinomial")
TWISTS = ("plain", "factors", "separation", "redundant", "collinear", "outliers", "few rows")


def random_problem(kind, seed, twist=None, terms=6, rows=None):
    """Ties, strata, late entry, weights and offsets come at random."""
    random = np.random.RandomState(seed)
    twist = twist or TWISTS[seed % len(TWISTS)]
    n = random.randint(14, 22) if twist == "few rows" else rows or random.randint(40, 120)
    x = random.standard_normal((n, terms))
    x[:, 1:] += random.uniform(0, 1.5) * x[:, :-1]
    if twist == "outliers":
        x = np.exp(x)
    blocks = list(x.T[:, :, None])
    if twist in ("factors", "separation"):
        for term in (1, 3):
            blocks[term] = np.eye(4)[random.choice(4, n, p=[0.45, 0.3, 0.2, 0.05])][:, 1:]
    if twist == "redundant":
        blocks[4] = blocks[0] - 2 * blocks[2]
        blocks[1] = np.hstack([blocks[1], blocks[3]])
    if twist == "collinear":
        blocks[4] = blocks[0] + 10.0 ** -random.randint(3, 8) * blocks[4]
    scaled = np.hstack(blocks) / np.maximum(np.hstack(blocks).std(axis=0), 0.3)

    def signal():
        slopes = random.normal(0, 0.7, scaled.shape[1]) * (random.rand(scaled.shape[1]) < 0.5)
        return (scaled - scaled.mean(axis=0)) @ slopes

    fields = _survival(random, signal()) if kind == "cox" else _classes(random, kind, signal)
    if twist == "separation":
        marked = fields["status"] == 0 if kind == "cox" else fields["y"] == fields["y"].max()
        blocks[0] = (marked & (random.rand(n) < 0.6))[:, None] * 1.0
        if seed % 3 == 0:  # two terms together give the response away
            blocks[2] = fields["y"][:, None] - blocks[4]
    if random.rand() < 0.3:
        fields["weights"] = random.uniform(0.2, 3, n)
    if random.rand() < 0.3 and kind != "multinomial":
        fields["offset"] = random.normal(0, 0.5, n)
    starts = np.cumsum([0, *(block.shape[1] for block in blocks)])
    names = tuple(f"t{term}" for term in range(terms))
    columns = tuple(f"c{column}" for column in range(starts[-1]))
    layout = Terms(names, starts, columns, np.zeros(starts[-1], bool))
    ties = {"ties": random.choice(["efron", "breslow"])} if kind == "cox" else {}
    return make_problem(Sample(np.hstack(blocks), **fields), layout, resolve_family(kind, **ties))


def _survival(random, eta):
    n = len(eta)
    life, followed = random.exponential(np.exp(-eta.clip(-5, 5))), random.exponential(3, n)
    time = np.minimum(life, followed)
    if random.rand() < 0.6:
        time = np.ceil(time * random.choice([2, 10]))
    start = time * random.uniform(-0.5, 0.9, n).clip(0) if random.rand() < 0.3 else None
    strata = random.randint(3, size=n) if random.rand() < 0.4 else None
    return {"y": time, "status": (life < followed) * 1.0, "start": start, "strata": strata}


def _classes(random, kind, signal):
    count = random.randint(2, 5)
    if kind == "ordinal":
        eta = signal()
        latent = eta + random.logistic(size=len(eta))
        y = np.digitize(latent, np.quantile(latent, np.arange(1, count) / count))
    else:
        eta = np.column_stack([signal() for _ in range(count)])
        y = np.argmax(eta + random.gumbel(size=eta.shape), axis=1)
    return {"y": y * 1.0, "classes": tuple("abcd"[:count])}


def subsets(problem):
    count = len(problem.terms)
    return [each for size in range(count + 1) for each in combinations(range(count), size)]


def log_likelihood(problem, eta):
    """By the textbook's formula, at linear predictors that hold the offset."""
    sample, rows = problem.sample, np.arange(problem.n)
    weights = np.ones(problem.n) if sample.weights is None else sample.weights
    if problem.family.name == "multinomial":
        logits = np.column_stack([np.zeros(problem.n), eta])
        return weights @ (logits[rows, sample.y.astype(int)] - logsumexp(logits, axis=1))
    if problem.family.name == "ordinal":
        above = np.column_stack([np.ones(problem.n), expit(eta), np.zeros(problem.n)])
        return weights @ np.log(-np.diff(above)[rows, sample.y.astype(int)])
    strata = np.zeros(problem.n) if sample.strata is None else sample.strata
    start = -np.inf if sample.start is None else sample.start
    events, total = sample.status > 0, 0.0
    for stratum, time in set(zip(strata[events], sample.y[events], strict=True)):
        at_risk = (strata == stratum) & (start < time) & (sample.y >= time)
        tied = at_risk & events & (sample.y == time)
        total += weights[tied] @ eta[tied]
        for gone in np.arange(tied.sum()) / tied.sum() * problem.family.efron:
            shares = weights * (1 - gone * tied)
            total -= weights[tied].mean() * logsumexp(eta[at_risk], b=shares[at_risk])
    return total
