"""The criteria that compare models, each defined once."""

from varsel.criteria.baseline import CONVENTIONS, Baseline
from varsel.criteria.criterion import LABELS, Criterion, all_criteria, cautions, resolve

__all__ = ["CONVENTIONS", "LABELS", "Baseline", "Criterion", "all_criteria", "cautions", "resolve"]
