"""From the options to the rules of one walk, and from the walk to its outcome."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from varsel.checks import is_word
from varsel.criteria import Criterion, resolve
from varsel.errors import InputError
from varsel.model.linear import LinearProblem
from varsel.model.problem import Problem
from varsel.search.outcome import Scored
from varsel.search.stepwise.choosing import choose, chooser_of, held_out_columns
from varsel.search.stepwise.engine import Engine, Position
from varsel.search.stepwise.gaussian import GaussianScorer
from varsel.search.stepwise.heldout import held_out
from varsel.search.stepwise.rules import ByCriterion, ByHeldOut, BySignificance, Move, Rule
from varsel.search.stepwise.scorer import Scorer
from varsel.search.stepwise.significance import Tester, Thresholds
from varsel.search.stepwise.walk import Walk
from varsel.search.stepwise.wording import METHODS, describe
from varsel.search.validation import Choice, Measure, measure_named, size_limit
from varsel.terms import Subset

if TYPE_CHECKING:
    from varsel.search.stepwise.options import Stepwise


class Procedure:
    def __init__(self, options: Stepwise, problem: Problem) -> None:
        self.options, self.problem = options, problem
        self.max_size = size_limit(options.max_size, problem)
        self.notes: list[str] = []
        # A hold-out set that stops or chooses is no check on moves that were ranked with it.
        judges = measure_named(options.stop), measure_named(options.choose)
        self.walked = problem
        if "holdout" in judges and measure_named(options.criterion) != "holdout":
            self.walked = problem.take(options.splits("holdout", problem)[0].train)

    def run(self) -> Walk:
        options, start = self.options, self._start()
        chooser = chooser_of(options, self.problem)
        scorer = self._scorer(self.walked, start)
        tester = Tester(self.walked.n, scorer.dispersion)
        by_test = BySignificance(tester, *options.thresholds or Thresholds())
        ranking = by_test if options.ranks_by_test else self._rule(options.criterion)
        stopping, goal = self._stopping(ranking, by_test), self._goal(tester)
        position = Position(self.walked, start, options.adds, options.drops)
        engine = Engine(
            self.walked, scorer, position, ranking, stopping, goal, self.max_size, options.verbose
        )
        engine.run()
        self._remark(engine)
        models, moves = engine.models, engine.moves
        if self.walked is not self.problem:
            models, moves = self._on_every_row(start, engine.moves, engine.models)
        stopper = stopping.judge if stopping else None
        extra = held_out_columns(options, self.problem, models, [ranking.judge, stopper], chooser)
        chosen = models[-1]
        if chooser:
            chosen = choose(options, self.problem, chooser, models, extra)
        judge = chooser or stopper
        if isinstance(judge, Criterion) and not judge.penalises and options.max_size is None:
            self.notes.append(f"{judge.label} always favours a larger model. Set `max_size`.")
        return Walk(
            chosen=chosen.subset,
            models=models,
            criterion=judge if isinstance(judge, Criterion) else None,
            measure=judge.name if isinstance(judge, Measure) else None,
            method=describe(options, self.problem, ranking, stopping, chooser),
            evaluated=engine.evaluated,
            notes=(*self.notes, *scorer.notes),
            moves=moves,
            tester=tester._replace(n=self.problem.n),
            extra=extra,
            rounds=engine.rounds,
            ranking=ranking.judge,
        )

    def _start(self) -> Subset:
        problem, names = self.walked, self.options.start
        if names is None and self.options.adds:
            return problem.terms.with_parents(problem.forced)
        if names is None:
            start = tuple(range(len(problem.terms)))
        else:
            start = problem.terms.with_parents(problem.terms.subset(names) + problem.forced)
        if len(start) > self.max_size and not self.options.drops:
            raise InputError(f"`start` gives {len(start)} terms, which is more than `max_size`.")
        columns = len(problem.terms.columns(start)) if problem.baseline.wide else 0
        if columns >= problem.n - 1 and problem.score(start)[1] >= problem.n:
            raise InputError(
                f"{METHODS[self.options.direction].capitalize()} cannot start: its first model has "
                f"{columns} columns for {problem.n} rows, so it fits perfectly and no term can be "
                "judged. Use forward selection, or a smaller `start`."
            )
        return start

    def _scorer(self, problem: Problem, start: Subset) -> Scorer:
        test = self.options.test
        if not isinstance(problem, LinearProblem):
            from varsel.search.stepwise.likelihood import LikelihoodScorer

            return LikelihoodScorer(problem, start, test)  # type: ignore[arg-type]
        if test != "lr":
            raise InputError("`test` is for generalised models. Least squares uses the partial F.")
        return GaussianScorer(problem.triangle, problem.terms.starts, start)

    def _rule(self, choice: Choice) -> Rule:
        baseline = self.walked.baseline
        judge = self.options.judge(choice, baseline)
        if isinstance(judge, Measure):
            return ByHeldOut(judge, held_out(self.problem, self.options, judge.name))
        return ByCriterion(judge, baseline, min(baseline.n, len(self.walked.terms.spare) + 1))

    def _stopping(self, ranking: Rule, by_test: Rule) -> Rule | None:
        options = self.options
        if options.thresholds or is_word(options.stop, "p"):
            return by_test
        if options.whole_path:
            return None
        if options.stop is not None:
            return self._rule(options.stop)
        return ranking if options.r2_target is None and options.p_overall is None else None

    def _goal(self, tester: Tester) -> Callable[[Scored], bool] | None:
        baseline = self.walked.baseline
        target, level = self.options.r2_target, self.options.p_overall
        if target is not None:
            r2 = resolve("r2", baseline)
            return lambda model: float(r2.value(*model[1:], baseline)) >= target
        if level is not None:
            null = baseline.null_deviance, int(baseline.intercept)
            return lambda model: tester.between(null, model[1:]).p <= level
        return None

    def _on_every_row(
        self, start: Subset, moves: list[Move], path: list[Scored]
    ) -> tuple[list[Scored], list[Move]]:
        scorer = self._scorer(self.problem, start)
        models, repeated = [Scored(start, scorer.deviance, scorer.rank)], []
        for move, model in zip(moves, path[1:], strict=True):
            scorer.move(move.term)
            models.append(Scored(model.subset, scorer.deviance, scorer.rank))
            repeated.append(Move(move.term, scorer.deviance, scorer.rank))
        self.notes.append("The held-out rows took no part in the steps. The figures use every row.")
        return models, repeated

    def _remark(self, engine: Engine) -> None:
        last, options = engine.models[-1], self.options
        if engine.cycled:
            self.notes.append("The walk ended where its next move led back to an earlier model.")
        if options.adds and last.rank >= self.walked.n - 1:
            self.notes.append("The walk ended where the degrees of freedom ran out.")
        if engine.goal and not engine.goal(last):
            missed = "reaches `r2_target`" if options.adds else "passes the overall test"
            self.notes.append(f"No model on the path {missed}.")
