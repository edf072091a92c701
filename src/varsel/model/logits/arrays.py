"""The arrays that the fitting kernels work on.

A model's parameters are its `cuts`, and then `predictors` coefficients for each of its columns,
of which the constant, if it has one, is the first.
"""

from typing import NamedTuple, Self

import numpy as np

from varsel.compiled.lanes import LANES
from varsel.model.glm.span import Span, zeros

HAZARDS, THRESHOLDS, SOFTMAX = range(3)

LEFT, RIGHT, LEFT_HOME, RIGHT_HOME, HOME = range(5)
"""The columns of `Data.merges`."""

BATCH = 24
"""About how many entering columns share a pass over the rows."""

STRETCH = 48
"""Rows taken at a time for the Hessian, so that they stay in the nearest cache."""


class Data(NamedTuple):
    """A problem, which never changes."""

    kind: int
    x: np.ndarray
    """The design, centred and with mean squares of 1, and then a column of ones."""
    y: np.ndarray
    """Each row's class. In a Cox model it is the node of its risk set, or −1 if it is censored."""
    weights: np.ndarray
    offset: np.ndarray
    """A row for each linear predictor."""
    predictors: int = 1
    cuts: int = 0
    """The thresholds of an ordinal model but the first, whose place the constant takes."""
    totals: np.ndarray = np.zeros(0)
    """The weight of each ordinal class, or of the events whose risk set each node is."""
    least_loss: float = 0.0
    """What a perfect fit still loses."""
    merges: np.ndarray = np.zeros((0, 5), np.int64)
    """Cox: the two nodes that each new node joins, and the rows of `LogitWork.values` of all three.

    Nodes are sets of rows. They are numbered from the single rows on.
    """
    fractions: np.ndarray = np.zeros(0)
    """Cox: how much of its right node each merge takes."""
    tied_weights: np.ndarray = np.zeros(0)
    """Cox: what each row adds to the total of its risk set."""


class LogitWork(NamedTuple):
    """One model while it is fitted. The caller counts its `rank` columns."""

    span: Span
    coefficients: np.ndarray
    """The cuts, and then the coefficients of every design column. Only the model's are used."""
    values: np.ndarray
    """The model's columns side by side. Below the rows, a Cox model keeps the means of sets."""
    packed: np.ndarray
    """The design columns in `values`, while those of entering terms follow the model's."""
    mixing: np.ndarray
    """Each column of `values` as a combination of the model's. Most are copies."""
    position: np.ndarray
    """The parameters, for the columns of `values`, as are all the vectors and matrices below."""
    gradient: np.ndarray
    step: np.ndarray
    hessian: np.ndarray
    """Its lower triangle."""
    root: np.ndarray
    """Lower triangular, such that root.T @ root is the inverse of the Hessian."""
    eta: np.ndarray
    """A row for each linear predictor, with the offset."""
    slope: np.ndarray
    """The derivative of half the deviance in each of those."""
    move: np.ndarray
    """What the step does to them."""
    point: np.ndarray
    """The probabilities at `eta`, laid out as each loss likes."""
    changes: np.ndarray
    """Further steps that are to be bounded together, one to a lane."""
    moves: np.ndarray
    """What they do to each row's linear predictors."""
    moments: np.ndarray
    """Cox: the moments and the minimum of those moves within sets."""
    lanes: np.ndarray
    """Figures about those steps."""
    products: np.ndarray
    """Weighted products of the columns."""
    stretch: np.ndarray
    """Scratch for a stretch of rows, a weighted copy of it, and its weights."""
    axes: np.ndarray
    """Scratch vectors as long as the parameters."""
    spare: np.ndarray
    """More of those, for steps that do not use `axes`."""

    @classmethod
    def of(cls, data: Data, span: Span, columns: int) -> Self:
        """With room for models of this many design columns."""
        (n, width), each = data.x.shape, data.predictors
        room = min(columns, 2 * n + BATCH) + 5  # products are made four columns at a time
        count = data.cuts + room * each
        homes = int(data.merges[-1, HOME]) + 1 if len(data.merges) else n
        widest = min(int(np.diff(span.starts).max(initial=0)), room)
        wide, long = _whole_lanes(room), _whole_lanes(count)
        return cls(
            span=span.with_room(room),
            coefficients=np.zeros(data.cuts + width * each),
            values=zeros(homes + 3, room),
            packed=np.zeros(room, np.int64),
            mixing=np.zeros((room, wide)),
            position=np.zeros(long),
            gradient=np.zeros(long),
            step=np.zeros(long),
            hessian=np.zeros((count, long)),
            root=np.zeros((count, long)),
            eta=np.zeros((each, n)),
            slope=np.zeros((each, n)),
            move=np.zeros((each, n)),
            point=np.zeros((max(each + 1, 5), n + len(data.merges))),
            changes=np.zeros((count, LANES)),
            moves=np.zeros(((n + 3) * each, LANES)),
            moments=np.zeros((5 * (homes - n), LANES)),
            lanes=np.zeros((5, LANES)),
            products=np.zeros((room, wide)),
            stretch=zeros(2 * STRETCH + 1, max(room, STRETCH)),
            axes=np.zeros((widest * each + 1, long)),
            spare=np.zeros((data.cuts + 2, long)),
        )


def _whole_lanes(width: int) -> int:
    return -(-width // LANES) * LANES
