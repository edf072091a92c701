"""A stepwise search in words and in tables."""

from collections.abc import Sequence
from typing import Any

from varsel.criteria import Criterion
from varsel.model.problem import Problem
from varsel.search.outcome import Columns, Scored
from varsel.search.stepwise.rules import Move, NestedTest, Thresholds
from varsel.search.stepwise.settings import METHODS, StepwiseSettings
from varsel.search.validation import Judge

_TESTS = {"lr": "likelihood-ratio", "score": "score", "wald": "Wald"}


def steps(problem: Problem, models: Sequence[Scored], moves: Sequence[Move]) -> Columns:
    """One row for each model of the path, with the test of the move that led to it."""
    start = _row(problem, 0, models[0], Move(-1, *models[0][1:])) | {"action": "start"}
    rows = [_row(problem, i + 1, models[i], move) for i, move in enumerate(moves)]
    return _columns([start, *rows])


def candidates(
    problem: Problem,
    models: Sequence[Scored],
    moves: Sequence[Move],
    offers: Sequence[Sequence[Move]],
    ranking: Judge | None,
) -> Columns:
    """Every move that was open at each step, best first."""
    baseline, rows = problem.baseline, []
    for i, (before, open_moves) in enumerate(zip(models, offers, strict=False)):
        for move in open_moves:
            row = _row(problem, i + 1, before, move)
            row["rss" if baseline.gaussian else "deviance"] = move.deviance
            if isinstance(ranking, Criterion):
                row[ranking.name] = float(ranking.value(move.deviance, move.rank, baseline))
            rows.append(row | {"taken": i < len(moves) and move.term == moves[i].term})
    return _columns(rows) if rows else {}


def describe(
    options: StepwiseSettings,
    problem: Problem,
    ranking: Judge | None,
    stopper: Judge | None,
    chooser: Judge | None,
) -> str:
    """A judge is None where a test takes its place, or nothing does."""
    parts = [METHODS[options.direction]]
    if ranking:
        parts[0] += f" by {ranking.label}"
    elif not problem.baseline.gaussian:
        parts[0] += f" by {problem.baseline.basis or _TESTS[options.test]} tests"
    elif not options.stops_by_test:
        parts[0] += " by p-value"
    if options.stops_by_test:
        statistic, enter, remove = options.thresholds or Thresholds()
        strong, weak = "<>" if statistic == "p" else "><"
        entering = [f"entering at {statistic} {strong} {enter:g}"] * options.adds
        removing = [f"removing at {statistic} {weak} {remove:g}"] * options.drops
        parts.append(" and ".join(entering + removing))
    elif stopper and stopper != ranking:
        parts.append(f"stopped by {stopper.label}")
    if options.r2_target is not None:
        parts.append(f"until R² reaches {options.r2_target:g}")
    if options.p_overall is not None:
        parts.append(f"until the overall test has p ≤ {options.p_overall:g}")
    if options.max_size is not None:
        parts.append(f"with a size of at most {options.max_size}")
    if chooser:
        margin = "one standard error" if options.one_se else options.plateau
        pick = "best model" if margin is None else f"smallest model within {margin} of the best"
        path = "whole path" if options.whole_path else "path"
        parts.append(f"choosing the {pick} on the {path} by {chooser.label}")
    return ", ".join(parts)


def _row(problem: Problem, number: int, before: Scored, move: Move) -> dict[str, Any]:
    return {
        "step": number,
        "action": "drop" if move.term in before.subset else "add",
        "term": problem.terms.names[move.term] if number else "",
        **NestedTest.between(before[1:], move[1:], problem.baseline).columns,
    }


def _columns(rows: list[dict[str, Any]]) -> Columns:
    return {name: [row[name] for row in rows] for name in rows[0]}
