"""What the stepwise searches and penalised paths make of pure noise."""

import numpy as np
import pytest

import varsel


def noise(seed, n, p, family="gaussian"):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n) if family == "gaussian" else rng.permutation(n) % 2
    return varsel.ModelSpace.from_arrays(rng.normal(size=(n, p)), y, family=family)


@pytest.mark.parametrize(
    ("search", "shape", "options"),
    [
        ("forward", (80, 1000), {"criterion": "cv"}),
        ("forward", (80, 1000), {"criterion": "holdout"}),
        ("forward", (40, 200), {"criterion": "press", "max_size": 12}),
        ("forward", (80, 1000), {"criterion": "rss", "stop": "cv"}),
        ("forward", (80, 1000), {"criterion": "cv", "choose": "cv", "max_size": 20}),
        ("stepwise", (80, 1000), {"criterion": "cv"}),
        ("backward", (40, 36), {"criterion": "cv"}),
    ],
)
def test_a_held_out_error_is_not_fooled_by_noise(search, shape, options):
    choices = [noise(seed, *shape).select(search, **options) for seed in range(5)]
    errors = [choice.table[choice.criterion].min() for choice in choices]
    rows = shape[0] if choices[0].criterion == "press" else 1
    assert np.mean([len(choice.terms) for choice in choices]) <= 2
    assert np.mean(errors) / rows > 0.7


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("columns", [10, 20, 30, 36, 38, 39, 40, 400])
def test_the_default_lasso_leaves_noise_out_at_any_width(family, columns):
    seeds = range(20 if family == "gaussian" else 3)
    assert np.mean([len(noise(seed, 40, columns, family).lasso().terms) for seed in seeds]) <= 1


@pytest.mark.parametrize(("search", "options"), [("forward", {"p_enter": 0.05}), ("lasso", {})])
def test_overdispersion_does_not_pass_for_signal(search, options):
    sizes = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        counts = rng.poisson(rng.gamma(1, 10, 200))
        space = varsel.ModelSpace.from_arrays(rng.normal(size=(200, 14)), counts, family="poisson")
        sizes.append(len(space.select(search, **options).terms))
    assert np.mean(sizes) <= 1.5
