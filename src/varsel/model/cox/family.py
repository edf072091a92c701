"""The Cox family: relative risks, survival curves and the test of proportional hazards."""

from typing import Any

import numpy as np
import scipy

from varsel.distributions import ChiSquaredTest
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.families import Family, NewRows
from varsel.model.logits.family import plain_columns
from varsel.sample import Sample
from varsel.terms import Terms

ALL_TERMS = "(all terms)"


class Cox(Family):
    problem = "varsel.model.cox.problem:CoxProblem"
    links = ("log",)
    fixable = ("ties",)
    response = "survival"
    ratio = "hazard_ratio"
    error = "mean partial deviance"

    @property
    def efron(self) -> bool:
        """Whether ties are handled by Efron's method, and not by Breslow's."""
        return self.ties != "breslow"

    @property
    def label(self) -> str:
        return f"Cox, {'Efron' if self.efron else 'Breslow'}'s ties"

    @property
    def description(self) -> str:
        return f"a proportional-hazards model ({self.label})"

    def metrics(self, sample: Sample, eta: np.ndarray) -> dict[str, float]:
        # Imported here, because loading a saved model must not wait for compiled code.
        from varsel.model.cox.diagnostics import concordance
        from varsel.model.cox.risk_sets import RiskSets

        weights = np.ones(len(sample)) if sample.weights is None else np.array(sample.weights)
        return {"c_index": concordance(RiskSets.of(sample), eta, weights)}

    def in_statsmodels(self, api: Any, x: Any, y: Any, sample: Sample, estimate: Estimate) -> Any:
        # There a row is at risk at the moment that it enters, and here just after.
        entry = None if sample.start is None else np.nextafter(sample.start, np.inf)
        rows = {"status": sample.status, "entry": entry, "strata": sample.strata}
        ties, x = "efron" if self.efron else "breslow", plain_columns(x, sample)
        model = api.PHReg(y, x, **rows, offset=sample.offset, ties=ties)
        return model.fit(start_params=estimate.slopes)

    def accepts(self, estimate: Estimate, classes: tuple[str, ...]) -> bool:
        shapes = {name: array.shape for name, array in estimate.arrays.items()}
        width, steps = len(estimate.columns), (estimate.arrays.get("times", np.zeros(0)).size,)
        return (
            not estimate.predictors
            and shapes.pop("trends", (width + 1, width)) == (width + 1, width)
            and shapes == dict.fromkeys(("times", "strata", "log_hazards"), steps)
        )

    def event_times(self, estimate: Estimate) -> np.ndarray:
        return np.unique(estimate.arrays["times"])

    def trends(self, estimate: Estimate, terms: Terms) -> dict[str, ChiSquaredTest]:
        if "trends" not in estimate.arrays:
            return {}
        score, information = estimate.arrays["trends"][0], estimate.arrays["trends"][1:]
        held, firsts, widths = np.unique(terms.owner[estimate.columns], True, return_counts=True)
        parts = [*map(slice, firsts, firsts + widths), slice(None)]
        statistics = [_quadratic(score[part], information[part, part]) for part in parts]
        df = [*widths.tolist(), len(score)]
        tests = map(ChiSquaredTest, statistics, df, scipy.special.chdtrc(df, statistics).tolist())
        return dict(zip([*terms.names_of(held), ALL_TERMS], tests, strict=True))

    def predict(self, estimate: Estimate, new: NewRows) -> dict[Any, np.ndarray]:
        """The hazard relative to a row of means, or else the chance of outlasting each time."""
        if new.times is None:
            return super().predict(estimate, new)
        if new.interval is not None:
            raise InputError("Survival probabilities have no intervals. Leave out `interval`.")
        times, strata, steps = (
            estimate.arrays[name] for name in ("times", "strata", "log_hazards")
        )
        own = np.zeros(len(new.eta), np.intp) if new.strata is None else new.strata
        log_hazard = np.full((len(own), len(new.times)), np.nan)
        order = np.argsort(own, stable=True)
        present, firsts = np.unique(own[order], return_index=True)
        for stratum, rows in zip(present.tolist(), np.split(order, firsts[1:]), strict=False):
            if stratum >= 0:
                part = slice(*np.searchsorted(strata, [stratum, stratum + 1]))
                cumulative = np.append(-np.inf, np.logaddexp.accumulate(steps[part]))
                log_hazard[rows] = cumulative[np.searchsorted(times[part], new.times, "right")]
        with np.errstate(over="ignore"):
            survival = np.exp(-np.exp(log_hazard + new.eta[:, None]))
        return dict(zip(new.times.tolist(), survival.T, strict=True))


def _quadratic(score: np.ndarray, information: np.ndarray) -> float:
    """The score statistic. A direction that has no information adds nothing to it."""
    if len(score) == 1:
        return score.item() ** 2 / information.item() if information.item() > 1e-12 else 0.0
    return max(float(score @ np.linalg.lstsq(information, score)[0]), 0.0)


def proportionality(trends: dict[str, ChiSquaredTest]) -> tuple[str, ...]:
    """A sentence on the tests of proportional hazards, if there are any."""
    if not trends:
        return ()
    whole = trends[ALL_TERMS]
    p = f"p = {whole.p:.2g}" if whole.p >= 1e-300 else "p < 1e-300"
    test = (
        f"χ² = {whole.statistic:.3g} on {whole.df:,} degree{'s' * (whole.df != 1)} of freedom, {p}"
    )
    if whole.p >= 0.05:
        return (f"The test of proportional hazards finds no change over time: {test}.",)
    most = min((name for name in trends if name != ALL_TERMS), key=lambda name: trends[name].p)
    return (
        f"The hazards do not look proportional ({test}), least of all for {most!r}. Its ratio is "
        "then an average over time; if it is a factor, it can go in strata().",
    )
