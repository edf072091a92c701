"""The Cox family: relative risks, survival curves and the test of proportional hazards."""

from typing import Any

import numpy as np
import scipy

from varsel.distributions import ChiSquaredTest
from varsel.errors import InputError
from varsel.estimate import Estimate
from varsel.families import Family, NewRows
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

    def event_times(self, estimate: Estimate) -> np.ndarray:
        return np.unique(estimate.arrays["times"])

    def trends(self, estimate: Estimate, terms: Terms) -> dict[str, ChiSquaredTest]:
        if "trends" not in estimate.arrays:
            return {}
        score, information = estimate.arrays["trends"][0], estimate.arrays["trends"][1:]
        owner, tests = terms.owner[estimate.columns], {}
        parts = {
            terms.names[term]: np.flatnonzero(owner == term)
            for term in dict.fromkeys(owner.tolist())
        }
        for name, part in (parts | {ALL_TERMS: np.arange(len(owner))}).items():
            own, u = information[part][:, part], score[part]
            solved = np.linalg.lstsq(own, u)[0] if len(part) > 1 else u / max(own[0, 0], 1e-300)
            statistic, df = max(float(u @ solved), 0.0), len(part)
            tests[name] = ChiSquaredTest(statistic, df, float(scipy.special.chdtrc(df, statistic)))
        return tests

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
        f"The hazards are not proportional ({test}), most clearly for {most!r}, so its ratio is an "
        "average over time. A factor like that can go in strata().",
    )
