import numpy as np
import pytest

from varsel.missing import work
from varsel.missing.chains import Chain, impute


def awkward(seed):
    """Dependent, constant, huge and barely observed columns, and factors with rare levels."""
    rng = np.random.default_rng(seed)
    n, width = rng.integers(6, 90), rng.integers(7, 50)
    values = rng.normal(size=(n, width))
    values[:, 0], values[:, 1], values[:, 2] = values[:, 6], 3.0, 1e200 * values[:, 2]
    values[:, 3], values[:, 4] = rng.geometric(0.5, n) - 1, rng.integers(0, 60, n)
    gaps = rng.random(values.shape) < rng.random(width) ** 2
    gaps[1:, 5], gaps[0] = True, False
    return np.where(gaps, np.nan, values), np.isin(np.arange(width), (3, 4)), values[:, 6:7]


@pytest.mark.parametrize("seed", range(15))
def test_every_imputed_value_was_observed_in_its_column(seed):
    values, factors, response = awkward(seed)
    cells = impute(values, factors, response, 2, seed)
    for column, imputed in zip(np.nonzero(np.isnan(values.T))[0], cells.T, strict=True):
        assert np.isin(imputed, values[:, column]).all()


def test_the_seed_decides():
    first, again, other = (impute(*awkward(1), 3, seed) for seed in (5, 5, 6))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_threads_and_corrected_products_change_only_the_speed(monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 25))
    values[rng.random(values.shape) < 0.1] = np.nan
    results = []
    for least, corrects in (np.inf, False), (0, True):
        monkeypatch.setattr(work, "_WORTH_THREADS", least)
        monkeypatch.setattr(Chain, "_worth_correcting", lambda _, corrects=corrects: corrects)
        results.append(impute(values, [False] * 25, np.arange(60.0)[:, None], 10, 0))
    np.testing.assert_array_equal(*results)


def test_the_cross_products_follow_the_table():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=(200, 3)), rng.integers(0, 4, 200)])
    values[rng.random(values.shape) < 0.3] = np.nan
    chain = Chain(values, [False, False, False, True], rng.normal(size=(200, 1)), rng)
    for _ in range(5):
        chain.sweep()
    rows = chain.table[chain.equations[-1].observed]
    np.testing.assert_allclose(chain.products, rows.T @ rows, atol=1e-9)


def test_a_factor_keeps_its_shares_given_a_predictor():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 4000)
    shares = np.array([[0.6, 0.3, 0.09, 0.01], [0.1, 0.2, 0.69, 0.01]])
    level = (rng.random((4000, 1)) > shares[group].cumsum(axis=1)).sum(axis=1).astype(float)
    gaps = rng.random(4000) < 0.2 + 0.4 * group
    cells = impute(np.where(gaps, np.nan, level)[:, None], [True], group[:, None] * 1.0, 10, 0)
    for each in (0, 1):
        imputed = cells[:, group[gaps] == each].ravel().astype(int)
        np.testing.assert_allclose(np.bincount(imputed) / len(imputed), shares[each], atol=0.04)


def test_twins_that_are_missing_together_keep_their_tie_to_the_response():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y, values = x + rng.normal(size=2000), np.column_stack([x, x + 0.02 * rng.normal(size=2000)])
    values[:1000] = np.nan
    imputed = impute(values, [False, False], y[:, None], 1, 0)[0, :1000]
    assert np.corrcoef(imputed, y[:1000])[0, 1] == pytest.approx(0.5**0.5, abs=0.06)
