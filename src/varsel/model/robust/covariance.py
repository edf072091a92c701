"""Which robust covariance a sample gets, with its corrections and degrees of freedom."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from varsel.errors import InputError, unknown
from varsel.estimate import Estimate
from varsel.model.groups import Groups
from varsel.model.problem import Problem
from varsel.model.robust.sandwich import Influence, bartlett, square_root, stratified
from varsel.sample import Sample

KINDS = ("HC0", "HC1", "HC2", "HC3", "CR1", "CR3", "newey_west")
_SPELLINGS = {kind.casefold().replace("_", ""): kind for kind in KINDS} | {"jackknife": "CR3"}
_POWERS = {"HC2": 0.5, "HC3": 1.0, "CR3": 1.0}
"""Of the correction for leverage."""

FEWEST_CLUSTERS = 5
_ENOUGH_CLUSTERS = 30
_LEAST_RATIO = 0.7
"""For the choice of terms, no standard error counts as less than this share of the model's own."""
_SLIGHT = 0.05
"""No group with less leverage than this is worth correcting, for the choice of terms."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """A way to estimate the covariance of any model's coefficients on one sample."""

    kind: str
    """One of `KINDS`, or "survey"."""
    lags: int
    sample: Sample

    @classmethod
    def of(cls, sample: Sample, cov: str | None, lags: int | None) -> Self:
        kind = _kind(sample, cov)
        if lags is not None and kind != "newey_west":
            raise InputError('`lags` belongs to `cov="newey_west"`. Use that, or leave it out.')
        if lags is None:
            lags = int(4 * (len(sample) / 100) ** (2 / 9)) * (kind == "newey_west")
        elif lags > len(sample) // FEWEST_CLUSTERS:
            raise InputError(
                f"`lags` is too large for {len(sample):,} rows. "
                f"Use {len(sample) // FEWEST_CLUSTERS:,} or fewer."
            )
        return cls(kind, lags, sample)

    @cached_property
    def ways(self) -> list[Groups]:
        """Each way of clustering. A survey's clusters are told apart by their strata too."""
        clusters, strata = self.sample.clusters, self.sample.survey_strata
        within = () if strata is None else (strata,)
        return [] if clusters is None else [Groups.of(*within, way) for way in clusters.T]

    @cached_property
    def strata(self) -> Groups:
        """The stratum of each of a survey's clusters, or of each row if it has none."""
        strata = self.sample.survey_strata
        strata = np.zeros(len(self.sample), np.intp) if strata is None else strata
        return Groups.of(self.ways[0].parents(strata) if self.ways else strata)

    @property
    def units(self) -> float:
        """How many independent pieces the covariance is estimated from."""
        if self.kind == "survey":
            return len(self.strata.codes) - len(self.strata) + 1
        return min(map(len, self.ways), default=len(self.sample) / (self.lags + 1))

    def df(self, ordinary: float) -> float:
        """The degrees of freedom of t and F, given those of the model's own."""
        return self.units - 1 if self.ways or self.kind == "survey" else ordinary

    def check(self, problem: Problem, fewest: int) -> None:
        """Refuse what cannot be estimated, or is not defined for this kind of model."""
        if self.df(np.inf) + 1 < fewest:
            spare = " beyond one to a stratum" * (self.sample.survey_strata is not None)
            count = self.units - bool(spare)
            raise InputError(
                f"There are too few clusters{spare} ({count:g}) to tell how much they vary. Use a "
                "finer `cluster`, or leave it out and put that column in the model as a factor."
            )
        if self.kind not in _POWERS:
            return
        instead = f'Use `cov="{"CR1" if self.ways else "HC1"}"`.'
        if not problem.has_leverage:
            raise InputError(f"The {problem.family.name} model has no {self.kind}. {instead}")
        if not all(factor.within(way.codes) for factor in self._factors for way in self.ways):
            raise InputError(
                f"With `absorb`, {self.kind} needs each level to lie within one cluster. {instead}"
            )

    def root(self, problem: Problem, estimate: Estimate) -> np.ndarray:
        """A square root of the covariance of the estimate's centred coefficients."""
        bread, n, power = estimate.information_root, len(self.sample), _POWERS.get(self.kind, 0.0)
        spent = len(bread) + self._absorbed(problem)
        if not bread.size or not np.isfinite(bread).all() or n <= spent:
            return bread * np.nan
        rows = Influence.of(problem, estimate, power)
        if power and self._factors and not self.ways:
            rows = rows._replace(leverage=problem.leverages(estimate, self.sample))
        meat = self._meat(rows)
        if self._factors and self.ways:  # Effects can cancel every cluster's score for their mean.
            meat[0] = meat[:, 0] = 0
            meat[0, 0] = rows.scores[:, 0] @ rows.scores[:, 0]
        if self.kind == "HC1" or (self.kind == "CR1" and problem.baseline.gaussian):
            meat *= (n - bool(self.ways)) / (n - spent)
        return bread @ square_root(meat)

    def for_choosing(self, problem: Problem, full: Estimate) -> np.ndarray:
        """A root of the full model's covariance, by which subsets are compared.

        A plain sandwich is too small for a large model, and noisy or singular unless the units far
        outnumber the columns. So this one is a jackknife, and is blended with a matrix that has
        its variances and the model's own correlations.
        """
        bread, n = full.information_root, len(self.sample) - len(full.information_root)
        rows = Influence.of(problem, full, float(problem.has_leverage))._replace(slight=_SLIGHT)
        meat = self._meat(rows) * n / max(n - self._absorbed(problem), 1)
        ordinary = np.linalg.norm(bread, axis=1)
        sandwich, df = bread @ square_root(meat), np.full(len(bread), self.units / 3)
        if problem.has_leverage:
            ways: list[Groups | None] = [*self.ways] or [None]
            # What has no score is taken to vary as much as anything does.
            worst = (np.linalg.norm(sandwich, axis=1) / ordinary).max()
            unchecked = np.vstack([rows.unchecked(way) for way in ways])
            sandwich = bread @ square_root(meat + worst**2 * unchecked.T @ unchecked)
            counts = np.min([rows.effective_units(way, bread) for way in ways], axis=0)
            df = np.minimum(counts / (self.lags + 1), self.units)
        ratios = np.linalg.norm(sandwich, axis=1) / ordinary
        # By chance, and above all with two ways, a variance can come out near zero.
        least = _LEAST_RATIO * np.linalg.norm(rows.scores) / len(bread) ** 0.5
        share = min(1.0, 2 * len(full.slopes) / self.units)
        rest = np.sqrt(np.maximum(ratios, least) ** 2 - (1 - share) * ratios**2)
        blend = np.hstack([sandwich * (1 - share) ** 0.5, bread * rest[:, None]])
        # To first order this is t's quantile over the normal's, at BIC's threshold.
        return blend * (1 + (np.log(len(self.sample)) + 1) / (4 * df[:, None]))

    def notes(self) -> tuple[str, ...]:
        counts = " and ".join(f"{len(way):,}" for way in self.ways)
        if self.kind == "survey":
            layout = [f"{counts} clusters"] * bool(counts)
            layout += [f"{len(self.strata):,} strata"] * (len(self.strata) > 1)
            how = "design-based" + f" ({' in '.join(layout)})" * bool(layout)
        elif self.kind == "newey_west":
            how = f"Newey and West's, with {self.lags:,} lag{'s' * (self.lags != 1)}"
        else:
            how = (
                f"clustered ({self.kind}, {counts} clusters)" if counts else f"robust ({self.kind})"
            )
        notes = [f"The standard errors and tests are {how}."]
        if self.ways and self.units < _ENOUGH_CLUSTERS:
            better = self.kind not in (*_POWERS, "survey")
            notes.append(
                "With so few clusters the intervals may be too narrow."
                + ' `cov="CR3"` is safer.' * better
            )
        if self.kind == "survey" and (lonely := np.count_nonzero(self.strata.sizes == 1)):
            notes.append(
                f"Only one unit was sampled in {lonely:,} of the strata. It is compared with the "
                "overall mean, which errs towards wide intervals."
            )
        return tuple(notes)

    def _meat(self, rows: Influence) -> np.ndarray:
        if self.kind == "newey_west":
            return bartlett(rows.sums(None), self.lags)
        if self.kind == "survey":
            return stratified(rows.sums(self.ways[0] if self.ways else None), self.strata)
        if not self.ways:
            sums = rows.sums(None)
            return sums.T @ sums

        def one_way(groups: Groups) -> np.ndarray:
            count, sums = len(groups), rows.sums(groups)
            # The jackknife's factor is the reciprocal of the plain sandwich's.
            return sums.T @ sums * (count / (count - 1)) ** (1 - 2 * rows.power)

        if len(self.ways) == 1:
            return one_way(self.ways[0])
        first, second = self.ways
        return one_way(first) + one_way(second) - one_way(Groups.of(first.codes, second.codes))

    def _absorbed(self, problem: Problem) -> int:
        """The absorbed effects that cost a degree of freedom. Those within a cluster do not."""
        if not self._factors:
            return 0
        nested = [f for f in self._factors if any(f.within(way.codes) for way in self.ways)]
        return max(problem.baseline.extra - sum(len(factor) - 1 for factor in nested), 0)

    @cached_property
    def _factors(self) -> list[Groups]:
        absorbed = self.sample.absorbed
        return [] if absorbed is None else [Groups.of(codes) for codes in absorbed.T]


def _kind(sample: Sample, cov: str | None) -> str:
    clustered, survey = sample.clusters is not None, sample.sampled
    if survey and sample.clusters is not None and sample.clusters.shape[1] > 1:
        if sample.survey_strata is not None:
            raise InputError(
                "With `strata`, `cluster` must name one column: the first-stage units."
            )
        survey = False
    if cov is None:
        return "survey" if survey else "CR1"
    kind = _SPELLINGS.get(str(cov).casefold().replace("_", "").replace("-", "").replace(" ", ""))
    if kind is None:
        raise unknown("covariance", cov, [*KINDS, "jackknife"])
    if sample.survey_strata is not None:
        raise InputError("With `strata` the standard errors are design-based. Leave `cov` out.")
    if kind.startswith("CR") and not clustered:
        raise InputError(f'`cov="{cov}"` needs `cluster`. For independent rows use `cov="HC3"`.')
    if kind == "newey_west" and clustered:
        raise InputError('`cov="newey_west"` is for one series in time order. Leave out `cluster`.')
    return kind
