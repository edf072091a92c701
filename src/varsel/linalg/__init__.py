"""The triangular factor of the data, and least squares on it."""

from varsel.linalg.dense import qr_upper
from varsel.linalg.rank import RANK_TOLERANCE
from varsel.linalg.solve import Solution, least_squares
from varsel.linalg.triangle import ScaleError, Triangle

__all__ = ["RANK_TOLERANCE", "ScaleError", "Solution", "Triangle", "least_squares", "qr_upper"]
