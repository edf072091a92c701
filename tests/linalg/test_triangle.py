import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from varsel import parallel
from varsel.errors import InputError
from varsel.linalg import Triangle, least_squares, qr_upper
from varsel.model.linear import LinearProblem
from varsel.sample import Sample
from varsel.terms import Terms

quick = settings(max_examples=60, deadline=None, derandomize=True)


@st.composite
def samples(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, m = draw(st.sampled_from([2, 3, 8, 9, 40, 512, 513, 1100])), draw(st.integers(0, 13))
    return Sample(
        np.asarray(rng.normal(3, 2, (n, m)), order=draw(st.sampled_from("CF"))),
        rng.normal(size=n),
        weights=rng.uniform(0.1, 5, n) if draw(st.booleans()) else None,
        offset=rng.normal(size=n) if draw(st.booleans()) else None,
        intercept=draw(st.booleans()),
    )


def assert_describes(triangle, sample):
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    rows = np.column_stack([sample.x, sample.y - (0 if sample.offset is None else sample.offset)])
    means = np.average(rows, axis=0, weights=weights) * sample.intercept
    products = (rows - means).T * weights @ (rows - means)
    assert_allclose(triangle.matrix.T @ triangle.matrix, products, atol=1e-11 * len(sample))
    assert_allclose(triangle.means, means, atol=1e-13)
    assert triangle.n == len(sample)
    assert triangle.log_weight_sum == pytest.approx(np.log(weights).sum())
    if not triangle.wide:
        assert triangle.matrix.flags.c_contiguous
        assert_array_equal(triangle.matrix, np.triu(triangle.matrix[: rows.shape[1]]))


@quick
@given(samples())
def test_the_factor_has_the_rows_cross_products(sample):
    assert_describes(Triangle.of(sample), sample)


@quick
@given(samples(), st.integers(1, 5))
def test_merged_pieces_describe_all_their_rows(sample, count):
    pieces = np.array_split(np.arange(len(sample)), min(count, len(sample)))
    merged = Triangle.merge(Triangle.of(sample.take(rows), settle=False) for rows in pieces)
    assert_describes(merged, sample)


def test_any_layout_gives_the_same_bits():
    rng = np.random.default_rng(0)
    table = rng.integers(-99, 99, (700, 12))[::-1, ::2]
    frozen = table.astype(float)
    frozen.flags.writeable = False
    spread = np.repeat(frozen, 2, axis=1)[:, ::2]
    layouts = table, frozen, np.asfortranarray(frozen), spread, table.astype(np.float32)
    first, *others = (Triangle.of(Sample(t[:, 1:], t[:, 0])).matrix for t in layouts)
    for other in others:
        assert_array_equal(other, first)


def test_large_input_gives_the_same_bits_on_any_threads_and_is_not_copied(monkeypatch):
    rng = np.random.default_rng(1)
    sample = Sample(rng.normal(size=(60_000, 90)), rng.normal(size=60_000))
    triangle = Triangle.of(sample)
    assert_describes(triangle, sample)
    for threads in 1, 3:
        monkeypatch.setattr(parallel, "default_threads", lambda threads=threads: threads)
        tracemalloc.start()
        assert_array_equal(Triangle.of(sample).matrix, triangle.matrix)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < sample.x.nbytes / 8


@pytest.mark.parametrize("pieces", [1, 7])
@pytest.mark.parametrize("n", [4, 300])
def test_a_huge_mean_costs_no_digits(n, pieces):
    rng = np.random.default_rng(2)
    far = Sample(1e9 + rng.normal(size=(n, 5)), 1e12 + rng.normal(size=n))
    near = Triangle.of(Sample(far.x - 1e9, far.y - 1e12)).matrix
    parts = np.array_split(np.arange(n), min(pieces, n))
    matrix = Triangle.merge(Triangle.of(far.take(rows), settle=False) for rows in parts).matrix
    assert_allclose(matrix.T @ matrix, near.T @ near, atol=1e-13 * n)


def test_one_dominant_weight_costs_no_digits():
    rng = np.random.default_rng(3)
    x, y, weights = rng.normal(size=(50, 2)), rng.normal(size=50), np.ones(50)
    weights[17] = 1e30  # so the line goes through this row
    expected = np.linalg.lstsq(x - x[17], y - y[17])[0]
    assert_allclose(Triangle.of(Sample(x, y, weights)).solve([0, 1]).slopes, expected, rtol=1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_rank_and_rss_ignore_order_units_and_origin(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, 60))
    clean = np.column_stack([a, b, c, a + b, a, np.zeros(60), c])
    y = a + c + rng.normal(size=60)
    origins = rng.choice([0, 0.1, 1e3, 1e8], 7)
    order = rng.permutation(7)
    x = ((clean + origins) * 10.0 ** rng.uniform(-30, 30, 7))[:, order]
    triangle = Triangle.of(Sample(x, y))
    for size in range(1, 5):
        for subset in itertools.combinations(range(7), size):
            design = np.column_stack([np.ones(60), clean[:, order[list(subset)]]])
            slopes, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-9)
            solution = triangle.solve(np.array(subset))
            assert len(solution.kept) == rank - 1
            assert solution.rss == pytest.approx(np.sum((y - design @ slopes) ** 2), rel=1e-6)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_small_part_of_a_large_total_is_redundant_in_any_order(order):
    rng = np.random.default_rng(4)
    large, small, y = rng.normal(size=(3, 80))
    x = np.column_stack([1e8 * large, small, 1e8 * large + small])[:, order]
    triangle = Triangle.of(Sample(x, y))
    assert triangle.full_model()[1] == 2
    alone = triangle.solve([order.index(1)]).slopes[0]
    assert alone == pytest.approx(np.polyfit(small, y, 1)[0], rel=1e-12)


def test_nearly_dependent_columns_are_kept():
    rng = np.random.default_rng(5)
    a, b = rng.normal(size=(2, 50))
    triangle = Triangle.of(Sample(np.column_stack([a, a + 1e-10 * b]), b))
    rss, rank = triangle.full_model()
    assert rank == 2
    assert rss < 1e-8


def test_the_later_of_two_dependent_columns_is_dropped():
    a, b, y = np.random.default_rng(6).normal(size=(3, 20))
    solution = least_squares(np.column_stack([0 * a, a, 2 * a, b, a - b, y]))
    assert solution.kept.tolist() == [1, 3]
    assert_allclose(solution.slopes, np.linalg.lstsq(np.column_stack([a, b]), y)[0])


def test_residual_columns_are_judged_by_the_noise_given():
    matrix = np.random.default_rng(6).normal(size=(20, 3)) * [1e-14, 1, 1]
    assert least_squares(matrix).kept.tolist() == [0, 1]
    assert least_squares(matrix, noise=1e-11).kept.tolist() == [1]


def test_wide_data_stays_rows_and_has_a_rank():
    rng = np.random.default_rng(7)
    x, y = rng.normal(size=(12, 400)), rng.normal(size=12)
    triangle = Triangle.of(Sample(x, y))
    assert triangle.matrix.shape == (12, 401)
    assert triangle.full_model() == (triangle.residual_floor, 11)
    rss, rank = Triangle.of(Sample(x[:, :3] @ rng.normal(size=(3, 400)), y)).full_model()
    assert rank == 3
    assert rss == pytest.approx(np.linalg.lstsq(np.c_[np.ones(12), x[:, :3]], y)[1][0])


def test_reindexing_moves_columns_and_adds_zeros():
    rng = np.random.default_rng(8)
    x, y = rng.normal(2, 1, size=(30, 3)), rng.normal(size=30)
    moved = pickle.loads(pickle.dumps(Triangle.of(Sample(x, y)))).reindexed([2, -1, 0])
    assert_describes(Triangle.merge([moved]), Sample(np.c_[x[:, 2], np.zeros(30), x[:, 0]], y))


def test_the_triangle_of_few_rows_is_square():
    matrix = np.random.default_rng(9).normal(size=(3, 60))
    upper = qr_upper(matrix)
    assert upper.shape == (60, 60)
    assert_allclose(upper.T @ upper, matrix.T @ matrix, atol=1e-13)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_that_cannot_be_squared_are_refused_by_name(unit):
    x, y = np.random.default_rng(10).normal(size=(20, 2)), np.arange(20.0)
    with pytest.raises(InputError, match="'b' is too large or too small"):
        LinearProblem.of(Sample(x * [1, unit], y), Terms.numeric("ab"))
    with pytest.raises(InputError, match="The response is too large or too small"):
        LinearProblem.of(Sample(x, y * unit), Terms.numeric("ab"))


@pytest.mark.parametrize("closeness", [1, 0.1, 1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("where", ["columns", "response"])
def test_large_data_keeps_its_digits_whatever_its_conditioning(closeness, where):
    rng = np.random.default_rng(11)
    x, noise = rng.normal(size=(20_000, 40)), rng.normal(size=20_000)
    if where == "columns":
        x[:, 1] = x[:, 0] + closeness * x[:, 1]
    y = x[:, 0] + noise * (closeness if where == "response" else 1)
    weights = rng.uniform(0.5, 2, 20_000)
    rows = np.column_stack([np.ones(20_000), x, y]) * np.sqrt(weights)[:, None]
    expected = np.abs(np.linalg.qr(rows, mode="r").diagonal()[1:])
    diagonal = np.abs(Triangle.of(Sample(x, y, weights)).matrix.diagonal())
    assert_allclose(diagonal, expected, rtol=1e-12 + 1e-15 / closeness)


def test_least_squares_on_a_matrix_too_large_for_the_allocators_pool():
    matrix = np.random.default_rng(0).normal(size=(400, 501))
    assert len(least_squares(matrix).kept) == 400
