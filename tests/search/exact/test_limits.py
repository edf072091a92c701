"""Searches too big for brute force: threads, executors, limits, interrupts and wide data."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations, compress

import numpy as np
import pytest
from subsets import build, by_criterion, by_size, correlated, dummies, every_model, response

from varsel.search.exact import BestSubset, driver, schedule
from varsel.search.exact.gaussian import descent, launch, tree
from varsel.search.exact.proof import conclude
from varsel.search.exact.tree import Task


def hard(p, seed=0, factors=0, noise=8):
    """Correlated columns with weak effects."""
    rng = np.random.default_rng(seed)
    mixing = np.eye(p) + 0.4 * rng.standard_normal((p, p))
    blocks = list((rng.standard_normal((200, p)) @ mixing).T)
    blocks[:factors] = [dummies(rng, 200) for _ in range(factors)]
    return build(blocks, response(rng, blocks, noise=noise))


def subsets(proof):
    return [model.subset for model in proof.models]


@pytest.fixture
def short_turns(monkeypatch):
    """Pause every few nodes, so that small searches are split and stopped too."""
    monkeypatch.setattr(descent, "_BUDGET", 2_000)
    monkeypatch.setattr(schedule, "_ALONE", 0)


class Pickling(ThreadPoolExecutor):
    """Shares nothing with its jobs, like a pool of processes."""

    def submit(self, function, *arguments):
        return super().submit(function, *pickle.loads(pickle.dumps(arguments)))


@pytest.mark.parametrize("options", [{"by_size": True}, {"criterion": "aic", "top": 20}])
@pytest.mark.parametrize("factors", [0, 5])
def test_the_same_answer_on_any_number_of_threads(options, factors, short_turns):
    problem = hard(32, factors=factors)
    alone = BestSubset(**options, threads=1)(problem)
    for threads in 2, 5:
        shared = BestSubset(**options, threads=threads)(problem)
        assert shared.certificate.stopped is None
        assert shared.models == alone.models


def test_the_same_answer_on_an_executor(short_turns, monkeypatch):
    problem = hard(30)
    alone = BestSubset(by_size=True, threads=1)(problem)
    monkeypatch.setattr(schedule, "_HARD", 0)
    monkeypatch.setattr(driver, "_JOB", 0.002)
    with Pickling(3) as executor:
        shared = BestSubset(by_size=True, executor=executor)(problem)
    assert shared.certificate.stopped is None
    assert shared.models == alone.models


def test_a_descent_that_outgrows_its_memory_starts_again(monkeypatch):
    problem = hard(14, factors=2)
    monkeypatch.setattr(descent, "_MEMORY", 0)
    expected = by_size(problem, every_model(problem), top=2)
    assert subsets(BestSubset(by_size=True, top=2)(problem)) == [m.subset for m in expected]


def test_more_good_leaves_than_the_kernel_can_hold():
    problem = hard(60)
    proof = BestSubset("aic", max_size=2, top=1500)(problem)
    expected = by_criterion(problem, every_model(problem, 2), proof.criterion)[:1500]
    assert subsets(proof) == [model.subset for model in expected]


@pytest.mark.parametrize("criterion", ["aic", "adj_r2"])
@pytest.mark.parametrize("nodes", [1, 40, 100, 300])
def test_a_stopped_search_has_a_valid_bound(criterion, nodes, short_turns):
    problem = hard(40)
    best = BestSubset(criterion)(problem)
    stopped = BestSubset(criterion, node_limit=nodes, threads=1)(problem)
    assert stopped.certificate.stopped == "node limit"
    sign, (_, deviance, rank) = best.criterion.sign, stopped.models[0]
    found = stopped.criterion.value(deviance, rank, problem.baseline)
    assert sign * stopped.certificate.bound <= sign * best.certificate.bound <= sign * found
    assert stopped.certificate.gap == pytest.approx(abs(found - stopped.certificate.bound))


def test_a_stopped_search_bounds_every_size(short_turns):
    problem = hard(36)
    best = BestSubset(by_size=True)(problem)
    incumbents = BestSubset(by_size=True)._incumbents(problem)
    run = driver.Run(
        tree.GaussianTree(problem, incumbents.rules), incumbents, [Task.whole(incumbents)], 400
    )
    run.work(np.inf)
    bounds = incumbents.lower_bounds(task.bounds for task in run.open_tasks())
    assert (bounds < np.inf).any()
    for found, least, bound in zip(incumbents.models(), best.models, bounds, strict=True):
        assert 0 < min(bound, found.deviance) <= least.deviance
    stopped = BestSubset(by_size=True, node_limit=400, threads=1)(problem)
    assert 0 < stopped.figures["proved"].sum() < 37
    assert set(compress(stopped.models, stopped.figures["proved"])) < set(best.models)


def test_work_on_the_weakest_tasks_loses_no_model(monkeypatch, short_turns):
    problem = hard(30, factors=3)
    best = BestSubset("aic", top=5)(problem)
    monkeypatch.setattr(schedule, "_HARD", 0)
    monkeypatch.setattr(schedule, "_DEPTH_FIRST", 0)
    weakest_first = BestSubset("aic", top=5, time_limit=1e6)(problem)
    assert weakest_first.certificate.stopped is None
    assert weakest_first.models == best.models


def test_the_time_limit_returns_the_best_so_far():
    proof = BestSubset("aic", time_limit=0.1)(hard(150))
    assert proof.certificate.stopped == "time limit"
    assert proof.chosen
    assert 0 < proof.certificate.gap < np.inf


@pytest.mark.parametrize("seed", range(2))
def test_what_a_stopped_search_settles_is_true_of_every_model_it_missed(seed, monkeypatch):
    problem, search = hard(24, seed, noise=0.3), BestSubset("aic", top=300)
    best, incumbents = search(problem).models, search._incumbents(problem)
    run = driver.Run(
        tree.GaussianTree(problem, incumbents.rules), incumbents, [Task.whole(incumbents)]
    )
    for model in BestSubset("aic", top=400)(problem).models[100:]:
        incumbents.offer(model)
    monkeypatch.setattr(descent, "_BUDGET", 1)
    monkeypatch.setattr(launch, "RESUMED", None)  # Greedy paths would use up the few nodes.
    monkeypatch.setattr(schedule, "Run", partial(driver.Run, node_limit=4))
    schedule.Schedule(run, search, 0)._settle(np.inf)
    (task,), (note,) = run.open_tasks(), conclude(run, print).notes
    held, lacked = (np.flatnonzero(task.state == state).tolist() for state in (1, -1))
    assert f"any better model holds {problem.terms.names[held[0]]}" in note
    missed = set(best) - set(incumbents.models())
    assert missed
    assert all(set(held) <= set(m.subset) and set(lacked).isdisjoint(m.subset) for m in missed)


def test_repeated_rows_do_not_let_a_model_interpolate():
    rng = np.random.default_rng(0)
    x, y, rows = rng.random((9, 20)), rng.standard_normal(9), rng.permutation(27) % 9
    proofs = [BestSubset("bic")(build(x[order].T, y[order])) for order in (rows, np.sort(rows))]
    assert proofs[0].certificate.stopped is None
    assert len(proofs[0].chosen) == 7
    assert proofs[0].chosen == proofs[1].chosen


def test_an_interrupt_returns_the_best_so_far(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("varsel.show.progress.Progress.due", property(interrupt))
    proof = BestSubset("aic", time_limit=None)(hard(150))
    assert proof.certificate.stopped == "interrupt"
    assert 0 < proof.certificate.gap < np.inf


def test_wide_data_is_proved_in_parts(monkeypatch):
    rng = np.random.default_rng(0)
    blocks = list(correlated(rng, 25, 70).T)
    problem = build(blocks, response(rng, blocks))
    monkeypatch.setattr(tree, "MOST_COLUMNS", 30)
    proof = BestSubset(by_size=True, max_size=2)(problem)
    assert proof.certificate.stopped is None
    assert subsets(proof) == [model.subset for model in by_size(problem, every_model(problem, 2))]


def test_a_proof_out_of_reach_is_not_attempted_and_the_true_model_is_found():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((100, 3000))
    truth = (5, 70, 900, 1500, 2999)
    proof = BestSubset(time_limit=None)(build(x.T, x[:, truth].sum(1) + rng.normal(0, 0.5, 100)))
    assert (proof.chosen, proof.certificate.stopped) == (truth, "too many models")


def test_exponentially_many_ties_are_not_enumerated():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.standard_normal((80, 30)), np.ones((80, 30))])
    exact = BestSubset(by_size=True, node_limit=10_000)(build(x.T, x[:, 20] - x[:, 25]))
    assert exact.certificate.stopped is None
    assert subsets(exact)[2:5] == [(20, 25), (0, 20, 25), (0, 1, 20, 25)]
    noisy = BestSubset(by_size=True, node_limit=100_000)(build(x.T, rng.standard_normal(80)))
    assert noisy.certificate.stopped is None
    assert subsets(noisy)[45] == tuple(range(45))


@pytest.mark.parametrize("seed", range(6))
def test_a_size_limit_that_binds_on_factors(seed, monkeypatch):
    """Strong factors make the limit bind, so the bound counts terms while BIC counts columns."""
    rng = np.random.default_rng(seed)
    blocks = [dummies(rng, 300) for _ in range(9)] + list(correlated(rng, 300, 5).T)
    problem = build(blocks, response(rng, blocks, noise=0.3))
    monkeypatch.setattr(descent, "_MEMORY", 2**20 * (seed % 2))
    proof = BestSubset("bic", max_size=5, top=3)(problem)
    expected = by_criterion(problem, every_model(problem, 5), proof.criterion)[:3]
    assert subsets(proof) == [model.subset for model in expected]


def test_no_single_swap_improves_a_proved_model():
    problem = hard(45, seed=3, factors=4)
    for best in BestSubset(by_size=True, max_size=9)(problem).models[7:]:
        outside = set(range(45)) - set(best.subset)
        for kept in combinations(best.subset, len(best.subset) - 1):
            assert all(problem.score((*kept, new))[0] > best.deviance for new in outside)
