"""The kinds of model, and what each declares about its response and its predictions."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import scipy

from varsel.distributions import ChiSquaredTest, critical_value
from varsel.errors import InputError, unknown
from varsel.estimate import Estimate
from varsel.sample import Sample
from varsel.terms import Terms

FAMILIES = {
    "gaussian": "varsel.families:Gaussian",
    "binomial": "varsel.model.glm.family:Binomial",
    "poisson": "varsel.model.glm.family:Poisson",
    "gamma": "varsel.model.glm.family:Gamma",
    "negative_binomial": "varsel.model.glm.family:NegativeBinomial",
    "cox": "varsel.model.cox.family:Cox",
    "ordinal": "varsel.model.ordinal.family:Ordinal",
    "multinomial": "varsel.model.multinomial.family:Multinomial",
    "estimates": "varsel.families:Estimates",
}
"""The class of each family, which is imported when it is first used."""

_SYNONYMS = {
    "normal": "gaussian",
    "logistic": "binomial",
    "coxph": "cox",
    "polr": "ordinal",
    "multinom": "multinomial",
    "negbin": "negative_binomial",
    "negativebinomial": "negative_binomial",
}
_QUASI = ("quasibinomial", "quasipoisson")
_TIES = ("efron", "breslow")


class Link(NamedTuple):
    in_statsmodels: str
    of_mean: Callable[[np.ndarray], np.ndarray]
    mean: Callable[[np.ndarray], np.ndarray]


LINKS = {
    "identity": Link("Identity", lambda mean: mean, lambda eta: eta),
    "log": Link("Log", np.log, np.exp),
    "inverse": Link(
        "InversePower", lambda mean: 1 / mean, lambda eta: 1 / np.where(eta > 0, eta, np.nan)
    ),
    "logit": Link("Logit", lambda p: np.log(p) - np.log1p(-p), lambda eta: 1 / (1 + np.exp(-eta))),
    "probit": Link("Probit", lambda p: scipy.special.ndtri(p), lambda eta: scipy.special.ndtr(eta)),
    "cloglog": Link(
        "CLogLog", lambda p: np.log(-np.log1p(-p)), lambda eta: -np.expm1(-np.exp(eta))
    ),
}


class NewRows(NamedTuple):
    """Rows to predict, and what is asked about them."""

    x: np.ndarray
    eta: np.ndarray
    """The linear predictor, with the offset."""
    interval: str | None = None
    level: float = 0.95
    weights: Any = 1.0
    doubt: np.ndarray | float = 0.0
    """The variance that filled gaps add to the linear predictor."""
    times: np.ndarray | None = None
    """The times at which the chance of survival is wanted."""
    strata: np.ndarray | None = None
    """The code of each row's stratum, or −1 where it is missing."""
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Family:
    """A kind of model. A subclass overrides what differs from a mean with a link.

    It needs no compiled code, so that a saved model loads and predicts at once.
    """

    name: str
    link: str = "identity"
    dispersion: float | None = None
    theta: float | None = None
    quasi: bool = False
    """Whether the user asked for a free dispersion, whatever the data shows."""
    ties: str | None = None
    """How a survival model treats events at the same time, if the user said."""

    problem: ClassVar[str]
    """The subclass of `Problem` that fits it, as "module:Class"."""
    links: ClassVar[tuple[str, ...]] = ("identity",)
    """The first is the default."""
    fixable: ClassVar[tuple[str, ...]] = ()
    """Which of `dispersion`, `theta` and `ties` the user may give."""
    response: ClassVar[Literal["number", "binary", "survival", "ordered", "classes"]] = "number"
    """What the response is read as."""
    gaussian: ClassVar[bool] = False
    binary: ClassVar[bool] = False
    """Whether the response is a yes or no, or successes out of trials."""
    error: ClassVar[str] = "mean deviance"
    """What the held-out error is called."""

    @property
    def label(self) -> str:
        return f"{'quasi' * self.quasi}{self.name.replace('_', ' ')}, {self.link} link"

    @property
    def description(self) -> str:
        """The model as a paper's methods would name it."""
        return f"a generalised linear model ({self.label})"

    @property
    def ratio(self) -> str | None:
        """What exp(coefficient) is called, if it has a meaning."""
        return {"logit": "odds_ratio", "cloglog": "hazard_ratio", "log": "rate_ratio"}.get(
            self.link
        )

    def problem_class(self) -> Any:
        return pkgutil.resolve_name(self.problem)

    def outside(self, y: np.ndarray) -> tuple[np.ndarray, str]:
        """Which responses this family cannot produce, and in words what it can."""
        return np.zeros(len(y), bool), "a number"

    def mean(self, eta: np.ndarray) -> np.ndarray:
        """The expected response at a linear predictor."""
        with np.errstate(over="ignore"):
            return LINKS[self.link].mean(eta)

    def predict(self, estimate: Estimate, new: NewRows) -> dict[Any, np.ndarray]:
        """The columns of the prediction. A lone "prediction" reaches the user as a series."""
        columns = {"prediction": self.mean(new.eta)}
        if new.interval is not None:
            variance = estimate.variance_at(new.x) + new.doubt
            if new.interval == "prediction":
                variance += self.scatter(estimate, new.weights)
            reach = critical_value(new.level, estimate.df) * np.sqrt(variance)
            columns["lower"], columns["upper"] = self.limits(new.eta, reach)
        return columns

    def metrics(self, sample: Sample, eta: np.ndarray) -> dict[str, float]:
        """Measures of prediction that only this kind of model has, at linear predictors."""
        return {}

    def accepts(self, estimate: Estimate, classes: tuple[str, ...]) -> bool:
        """Whether an estimate that was read from a file has all that this kind of model needs."""
        return not estimate.predictors

    def event_times(self, estimate: Estimate) -> np.ndarray:
        """The times at which a survival curve steps down."""
        raise InputError(f"`times` is for a survival model, and this one is {self.name}.")

    def trends(self, estimate: Estimate, terms: Terms) -> dict[str, ChiSquaredTest]:
        """For each term, and then for all, the test that its effect does not change with time."""
        raise InputError(f"Only a Cox model has hazards to test, and this one is {self.name}.")

    def limits(self, eta: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest mean within this distance of a linear predictor."""
        return self.mean(eta - reach), self.mean(eta + reach)

    def scatter(self, estimate: Estimate, weights: np.ndarray) -> np.ndarray:
        """The variance of a new response about its mean, for a prediction interval."""
        raise InputError(
            f"The {self.name} family has no prediction interval. "
            'Use `interval="confidence"` for an interval on the mean.'
        )

    def in_statsmodels(self, api: Any, x: Any, y: Any, sample: Sample, estimate: Estimate) -> Any:
        """The same fit by `statsmodels.api`, from the labelled columns and response of a sample."""
        raise InputError(f"`to_statsmodels` cannot hand over a {self.name} model.")


class Gaussian(Family):
    problem = "varsel.model.linear:LinearProblem"
    gaussian = True
    error = "mean squared error"
    description = "linear regression"

    def scatter(self, estimate: Estimate, weights: np.ndarray) -> np.ndarray:
        return estimate.dispersion / weights

    def in_statsmodels(self, api: Any, x: Any, y: Any, sample: Sample, estimate: Estimate) -> Any:
        y = y if sample.offset is None else y - sample.offset
        model = api.OLS(y, x) if sample.weights is None else api.WLS(y, x, sample.weights)
        return model.fit(method="qr")


class Estimates(Family):
    """Another program's model, of which only the coefficients and their covariance are known."""

    label = "given estimates"
    description = "Wald statistics from the full model's estimates"

    def problem_class(self) -> Any:
        raise InputError("A space of estimates is made by `from_estimates`, and not from rows.")


GAUSSIAN = Gaussian("gaussian")


def resolve_family(
    name: str | Family,
    link: str | None = None,
    *,
    dispersion: float | None = None,
    theta: float | None = None,
    ties: str | None = None,
) -> Family:
    """The family of this name, in any letter case, with its usual link unless one is given."""
    if isinstance(name, Family):
        return name
    spelling = str(name).casefold().replace(" ", "_").replace("-", "_")
    if quasi := spelling.replace("_", "") in _QUASI:
        spelling = spelling.removeprefix("quasi").lstrip("_")
    if (spelling := _SYNONYMS.get(spelling, spelling)) not in FAMILIES:
        raise unknown("family", name, [*FAMILIES, *_QUASI])
    kind = pkgutil.resolve_name(FAMILIES[spelling])
    link = kind.links[0] if link is None else str(link).casefold()
    if link not in kind.links:
        links = " or ".join(kind.links)
        raise InputError(f"The {spelling} family has no {link!r} link. Use {links}.")
    given = {"dispersion": dispersion, "theta": theta}
    for option, value in (given | {"ties": ties}).items():
        if value is not None and option not in kind.fixable:
            raise InputError(f"`{option}` has no meaning for the {spelling} family. Leave it out.")
    fixed = {option: value and float(value) for option, value in given.items()}
    if ties is not None and (ties := str(ties).casefold()) not in _TIES:
        raise unknown("method for `ties`:", ties, _TIES)
    return kind(spelling, link, quasi=quasi, ties=ties, **fixed)
