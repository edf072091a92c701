"""The tests of Cox, ordinal and multinomial models keep their level."""

import numpy as np
import pytest

from varsel.families import resolve_family
from varsel.model.problem import make_problem
from varsel.sample import Sample
from varsel.terms import Terms

RUNS, ROWS = 300, 250
TERMS = Terms.numeric(["real", "noise"])


def drawn(kind, seed, shape=1.0):
    """A `shape` other than 1 makes the real term's hazard ratio change with time."""
    random = np.random.RandomState(seed)
    x = np.column_stack([random.rand(ROWS) < 0.5, random.randn(ROWS)])
    if kind == "cox":
        life = random.exponential(np.exp(-0.7 * x[:, 0])) ** (shape ** x[:, 0])
        followed = random.exponential(2, ROWS)
        sample = Sample(x, np.minimum(life, followed), status=(life < followed) * 1.0)
    elif kind == "ordinal":
        y = np.digitize(0.7 * x[:, 0] + random.logistic(size=ROWS), [-0.5, 1])
        sample = Sample(x, y * 1.0, classes=("a", "b", "c"))
    else:
        y = np.argmax(np.outer(x[:, 0], [0, 0.7, -0.3]) + random.gumbel(size=(ROWS, 3)), axis=1)
        sample = Sample(x, y * 1.0, classes=("a", "b", "c"))
    return make_problem(sample, TERMS, resolve_family(kind))


@pytest.mark.parametrize("kind", ["cox", "ordinal", "multinomial"])
def test_intervals_cover_and_noise_is_rejected_as_often_as_stated(kind):
    estimates = [drawn(kind, seed).estimate((0, 1)) for seed in range(RUNS)]
    errors = [abs(e.slopes[0] - 0.7) / e.standard_errors[e.intercepts] for e in estimates]
    assert 0.92 < np.mean(np.array(errors) < 1.96) < 0.98
    assert 0.02 < np.mean([e.wald(np.array([1])).p < 0.05 for e in estimates]) < 0.085


@pytest.mark.parametrize(("shape", "least", "most"), [(1.0, 0.02, 0.085), (2.0, 0.9, 1.0)])
def test_the_test_of_proportional_hazards_has_its_level_and_power(shape, least, most):
    family = resolve_family("cox")
    estimates = (drawn("cox", seed, shape).estimate((0, 1)) for seed in range(RUNS))
    rejected = [family.trends(estimate, TERMS)["real"].p < 0.05 for estimate in estimates]
    assert least < np.mean(rejected) <= most
