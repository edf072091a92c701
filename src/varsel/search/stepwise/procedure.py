"""From the options to the rules of one walk, and from the walk to its outcome."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from varsel.checks import is_word
from varsel.criteria import Baseline, Criterion, resolve
from varsel.errors import InputError
from varsel.model.problem import Problem
from varsel.search.backends import backend
from varsel.search.outcome import Outcome, Path, Scored, Search
from varsel.search.stepwise import log
from varsel.search.stepwise.engine import Engine, Position, highest_rank
from varsel.search.stepwise.rules import (
    ByCriterion,
    ByHeldOut,
    BySignificance,
    Move,
    NestedTest,
    Rule,
    Thresholds,
)
from varsel.search.stepwise.settings import METHODS, StepwiseSettings
from varsel.search.ties import handicapped
from varsel.search.validation import (
    Choice,
    Fold,
    Judge,
    Measure,
    judge_of,
    simplest_within,
    size_limit,
)
from varsel.show.progress import progress
from varsel.terms import Subset

# A held-out error is noisy, so a walk that it stops looks this many steps past its least value.
_PATIENCE = 10


@dataclass(frozen=True, kw_only=True)
class Stepwise(StepwiseSettings, Search):
    """Add or drop one term at a time. Ranking, stopping and choosing are separate choices."""

    def __call__(self, problem: Problem) -> Outcome:
        return Procedure(self, problem).run()


class Procedure:
    """A judge is None where a test takes its place, or nothing does."""

    def __init__(self, options: StepwiseSettings, problem: Problem) -> None:
        def judge(choice: Choice, *words: str) -> Judge | None:
            named = any(is_word(choice, word) for word in words)
            return None if named else judge_of(choice, options, problem)

        self.options, self.problem = options, problem
        self.max_size = size_limit(options.max_size, problem)
        self.ranker = None if options.ranks_by_test else judge(options.criterion)
        self.stopper = judge(options.stopping, "p", "never")
        self.chooser = judge(options.choosing, "last")
        self.measures = {j.name: j for j in (self.stopper, self.chooser) if isinstance(j, Measure)}
        # Rows that judge the size must have no say in the moves. AIC estimates the same error.
        if self.measures and isinstance(self.ranker, Measure):
            self.ranker = resolve("aic", problem.baseline)
        self.walked = problem
        if "holdout" in self.measures:
            self.walked = next(self.measures["holdout"].folds(problem)).train
        self.start = self._start()

    def run(self) -> Outcome:
        engine = self._engine(self.walked, self.options.verbose)
        steps, errors = self._walk(engine)
        models, moves = engine.models[: steps + 1], engine.moves[:steps]
        notes = self._notes(engine, models[-1])
        offers = self.walked, models, moves, engine.offers, self.ranker
        if self.walked is not self.problem:
            models = [Scored(model.subset, *self.problem.score(model.subset)) for model in models]
            moves = [Move(move.term, *m[1:]) for move, m in zip(moves, models[1:], strict=True)]
            notes.append("The held-out rows took no part in the steps. The figures use every row.")
        errors = {name: column[: steps + 1] for name, column in errors.items()}
        position = self._best(self.chooser, models, errors, slack=True) if self.chooser else steps
        judge = self.chooser or self.stopper
        if isinstance(judge, Criterion) and not judge.penalises and self.options.max_size is None:
            notes.append(f"{judge.label} always favours a larger model. Set `max_size`.")
        return Outcome(
            chosen=models[position].subset,
            models=models,
            criterion=judge if isinstance(judge, Criterion) else None,
            measure=judge.name if isinstance(judge, Measure) else None,
            method=log.describe(
                self.options, self.problem, self.ranker, self.stopper, self.chooser
            ),
            evaluated=engine.evaluated,
            notes=(*notes, *engine.scorer.notes),
            figures=errors,
            path=Path(
                steps=partial(log.steps, self.problem, models, moves),
                candidates=partial(log.candidates, *offers) if self.options.verbose else None,
            ),
        )

    def _walk(self, engine: Engine) -> tuple[int, dict[str, np.ndarray]]:
        """Run the engine. Gives the number of steps to keep, and each model's held-out errors."""
        walk, stopper = iter(engine), self.stopper
        reach = 3 * _PATIENCE if isinstance(stopper, Measure) and self.options.adds else None
        while True:
            with progress("Stepping") as bar:
                for _ in islice(walk, reach):
                    bar.update(0, f"step {len(engine.moves)}")
            count = len(engine.models)
            errors: dict[str, np.ndarray] = {}
            for measure in self.measures.values():
                problem = self.problem if measure.name == "holdout" else self.walked
                errors |= measure.columns(problem, partial(self._errors_along, count))
            if not isinstance(stopper, Measure):
                return count - 1, errors
            best = self._best(stopper, engine.models, errors)
            fits = len(engine.models[best].subset) <= self.max_size
            if reach is None or count < reach or (fits and best + _PATIENCE < count):
                return best, errors
            reach = 2 * count

    def _errors_along(self, count: int, fold: Fold) -> list[float]:
        """The test rows' error at each step of the fold's own walk, which may end sooner."""
        engine = self._engine(fold.train)
        errors = [engine.scorer.deviance_on(fold.test) for _ in islice(engine, count)]
        return errors + errors[-1:] * (count - len(errors))

    def _best(
        self, judge: Judge, models: list[Scored], errors: dict[str, np.ndarray], slack: bool = False
    ) -> int:
        """The position of the best model, or with `slack` of the smallest that is near enough."""
        options, sizes = self.options, np.array([len(model.subset) for model in models])
        deviances, ranks = np.array([model[1:] for model in models]).T
        if isinstance(judge, Measure):
            losses = handicapped(errors[judge.name], ranks)
        else:
            losses = judge.loss(handicapped(deviances, ranks), ranks, self.problem.baseline)
        losses[sizes > self.max_size] = np.inf
        margin = options.plateau or 0.0
        if slack and options.one_se:
            margin = errors["cv_se"][losses.argmin()]
        return simplest_within(losses, sizes, margin * slack)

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
        if columns >= highest_rank(problem) and problem.score(start)[1] > highest_rank(problem):
            raise InputError(
                f"{METHODS[self.options.direction].capitalize()} cannot start: its first model has "
                f"{columns} columns for {problem.n} rows, so it fits perfectly and no term can be "
                "judged. Use forward selection, or a smaller `start`."
            )
        return start

    def _engine(self, problem: Problem, verbose: bool = False) -> Engine:
        options, ranking = self.options, self._rule(self.ranker, problem)
        stopping: Rule | None = None
        if isinstance(self.stopper, Measure):
            # The error cuts the path afterwards. Until then, only a two-way walk needs an end.
            stopping = ranking if options.direction == "both" else None
        elif self.stopper or options.stops_by_test:
            stopping = ranking if self.stopper == self.ranker else self._rule(self.stopper, problem)
        scorer = backend(problem, "scorer")(problem, self.start, options.test)
        position = Position(problem, self.start, options.adds, options.drops)
        goal = self._goal(problem.baseline)
        return Engine(problem, scorer, position, ranking, stopping, self.max_size, goal, verbose)

    def _rule(self, judge: Judge | None, problem: Problem) -> Rule:
        if judge is None:
            return BySignificance(problem.baseline, self.options.thresholds or Thresholds())
        if isinstance(judge, Measure):
            return ByHeldOut(judge.error_of_models(problem))
        return ByCriterion(resolve(judge, problem.baseline), problem)

    def _goal(self, baseline: Baseline) -> Callable[[Scored], bool] | None:
        target, level = self.options.r2_target, self.options.p_overall
        if target is not None:
            r2 = resolve("r2", baseline)
            return lambda model: float(r2.value(*model[1:], baseline)) >= target
        if level is not None:
            null = baseline.null_deviance, int(baseline.intercept)
            return lambda model: NestedTest.between(null, model[1:], baseline).p <= level
        return None

    def _notes(self, engine: Engine, last: Scored) -> list[str]:
        notes, adds = [], self.options.adds
        if engine.cycled and last == engine.models[-1]:
            notes.append("The walk ended where its next move led back to an earlier model.")
        if adds and last.rank >= highest_rank(self.walked):
            notes.append("The walk ended where the degrees of freedom ran out.")
        if engine.goal and not engine.goal(last):
            missed = "reaches `r2_target`" if adds else "passes the overall test"
            notes.append(f"No model on the path {missed}.")
        return notes
