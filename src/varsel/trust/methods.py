"""The methods of a model space that say how far to trust a choice."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from varsel.checks import as_spelt, whole
from varsel.errors import InputError, unknown

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from varsel.data.design import Design
    from varsel.model.problem import Problem
    from varsel.search.outcome import Search
    from varsel.trust.averaging import Average
    from varsel.trust.inference import Inference
    from varsel.trust.stability import Stability
    from varsel.trust.study import Study
    from varsel.trust.validation import Validation


class TrustMethods:
    """Part of `ModelSpace`.

    In each method, `search` is "best", "forward", "backward", "stepwise" or "lasso", with its
    `criterion` and other `options`; or an earlier `Selection`, whose search is repeated.
    """

    problem: Problem
    design: Design
    search_named: Callable[..., Search]

    def stability(
        self,
        search: Any = "best",
        criterion: str | float | None = None,
        *,
        repeats: int = 1000,
        method: str | None = None,
        fraction: float | None = None,
        group_by: Any = None,
        seed: int = 0,
        threads: int | None = None,
        executor: Executor | None = None,
        time_limit: float | None = 60,
        **options: Any,
    ) -> Stability:
        """Repeat the whole selection on resampled rows, to see how much the choice varies.

        Parameters
        ----------
        search, criterion, options
            The name of a search with its options, or an earlier `Selection`.
        repeats
            How many times to draw rows and select.
        method
            "bootstrap" or "subsample". The default is the bootstrap, unless the search itself
            holds rows out, the columns are over 60% as many as the rows, or `fraction` is given.
        fraction
            The share of the rows in a subsample; a half by default.
        group_by
            A column's name, or a label for each row. Groups are drawn whole.
        seed
            The result depends on it alone, and not on `threads` or `executor`.
        threads, executor
            Where the repeats run: by default, on every core. Any `concurrent.futures` executor
            will do, and so will a Dask client.
        time_limit
            Seconds for all the repeats, or None. The result says what it cut short.
        """
        from varsel.trust.repeats import Runner
        from varsel.trust.stability import stability

        runner = Runner(threads=threads, executor=executor, time_limit=time_limit)
        study = self._study(search, criterion, options, seed, group_by)
        return stability(study, runner, whole("repeats", repeats, 1), method, fraction)

    def validate(
        self,
        search: Any = "best",
        criterion: str | float | None = None,
        *,
        folds: int = 10,
        repeats: int = 1,
        group_by: Any = None,
        ordered: bool | None = None,
        seed: int = 0,
        threads: int | None = None,
        executor: Executor | None = None,
        time_limit: float | None = 60,
        **options: Any,
    ) -> Validation:
        """Estimate the prediction error by cross-validation, selecting afresh in each fold.

        Parameters
        ----------
        search, criterion, options
            The name of a search with its options, or an earlier `Selection`.
        folds, repeats
            The number of folds, and how many times to deal the rows into them.
        group_by
            A column's name, or a label for each row. A group is never split between folds.
        ordered
            Predict later rows from earlier ones only. It is the default with `lead` or `index`.
        seed, threads, executor, time_limit
            As for `stability`.
        """
        from varsel.trust.repeats import Runner
        from varsel.trust.validation import validate

        runner = Runner(threads=threads, executor=executor, time_limit=time_limit)
        study = self._study(search, criterion, options, seed, group_by, ordered)
        return validate(study, runner, whole("folds", folds, 2), whole("repeats", repeats, 1))

    def average(
        self,
        search: Any = "best",
        criterion: str | float | None = None,
        *,
        top: int = 1000,
        seed: int = 0,
        **options: Any,
    ) -> Average:
        """Average over the best models, with the weights that an information criterion gives.

        Parameters
        ----------
        search, criterion, options
            The name of a search with its options, or an earlier `Selection`. The exact search
            gives the best models of all; any other gives those on its path.
        top
            The most models to keep.
        seed
            For a search that holds rows out.
        """
        from varsel.trust.averaging import average

        return average(self._study(search, criterion, options, seed), whole("top", top, 1))

    def infer(
        self,
        search: Any = "best",
        criterion: str | float | None = None,
        *,
        method: str | None = None,
        level: float = 0.95,
        fraction: float | None = None,
        group_by: Any = None,
        seed: int = 0,
        **options: Any,
    ) -> Inference:
        """Select, and give intervals and p-values that allow for the selection.

        Parameters
        ----------
        search, criterion, options
            The name of a search with its options, or an earlier `Selection`.
        method
            "posi" or "scheffe" widen the intervals until they hold for all models at once, and
            "simultaneous" is PoSI where that is quick. "split" selects on some rows and estimates
            on the others. The default is "simultaneous" if the full model can be fitted.
        level
            The coverage of the intervals.
        fraction, group_by
            For a split: the share of rows that select, a half by default, and groups to keep whole.
        seed
            Of the split, or of PoSI's simulation.
        """
        from varsel.trust.inference import infer

        threads = options.get("threads")
        study = self._study(search, criterion, options, seed, group_by)
        return infer(study, method, level, fraction, threads)

    def _study(
        self,
        search: Any,
        criterion: str | float | None,
        options: dict[str, Any],
        seed: int = 0,
        group_by: Any = None,
        ordered: bool | None = None,
    ) -> Study:
        from varsel.trust.study import Study, adjusted

        seed, gap = whole("seed", seed, 0), max(self.design.recipe.lead - 1, 0)
        ordered = self.design.ordered if ordered is None else ordered
        # Every search accepts these here, though only the exact one has a use for them.
        given = {name: options.pop(name) for name in _EXACT_ONLY if name in options}
        firth = bool(options.pop("firth", getattr(search, "firth", False)))
        if firth:
            self.problem.estimate((), firth)  # a family that lacks it is refused now, and once
        if isinstance(search, str):
            plan, outcome = self.search_named(search, criterion, **options), None
            given |= {"seed": seed, "ordered": ordered, "gap": gap if ordered else 0}
        elif getattr(search, "search", None) is None or criterion is not None or options:
            raise InputError(
                "`search` must be the name of a search, or a Selection that was not loaded from a "
                "file. A Selection brings its own criterion and options."
            )
        else:
            plan = search.search
            outcome = search.outcome if search.problem.triangle is self.problem.triangle else None
        return Study(
            problem=self.problem,
            design=self.design,
            search=adjusted(plan, **given),
            outcome=outcome,
            firth=firth,
            seed=seed,
            groups=None if group_by is None else self.group_codes(group_by),
            ordered=ordered,
            gap=gap,
        )

    def group_codes(self, group_by: Any) -> np.ndarray:
        import pandas as pd

        self.problem.rows("`group_by`")
        assert self.design.rows is not None
        if isinstance(group_by, str):
            if self.design.table is None:
                raise InputError(
                    "This space has no named columns. Give `group_by` a label per row."
                )
            group_by = as_spelt(group_by, self.design.table.columns)
            if group_by not in self.design.table.columns:
                raise unknown("column", group_by, self.design.table.columns)
            group_by = self.design.table[group_by]
        rows = self.design.usage.rows_read
        if np.shape(group_by) != (rows,):
            raise InputError(
                f"`group_by` must be a column's name, or {rows:,} labels, one per row."
            )
        codes = pd.factorize(np.asarray(group_by)[self.design.rows])[0]
        if codes.min() < 0:
            row = self.design.rows[codes.argmin()] + 1
            raise InputError(f"`group_by` has no value in row {row}. Fill it in, or drop the row.")
        if codes.max() == 0:
            raise InputError("`group_by` puts all the rows in one group. It needs at least two.")
        return codes


_EXACT_ONLY = ("threads", "executor", "time_limit")
