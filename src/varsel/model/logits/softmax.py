"""The multinomial likelihood. The point holds each class's probability, the reference's last."""

from varsel.compiled import step
from varsel.compiled.lanes import LANES, blocks, every, highest, spread, summed, view, where
from varsel.model.glm.losses import clamped_exp
from varsel.model.logits.arrays import STRETCH, Data, LogitWork
from varsel.model.logits.products import (
    EXCESS,
    SHARE,
    STRAIN,
    accumulate,
    clear_rows,
    excess_of,
    log_of_positive,
    stretch_weights,
    transfer,
)


@step
def multinomial_deviance(data: Data, work: LogitWork) -> float:
    """Complete the point from its linear predictors, and return the deviance."""
    n, each, eta, chances = len(data.y), data.predictors, view(work.eta), view(work.point)
    top, mass, weights = chances[each], view(work.slope)[0], view(data.weights)
    for i in every(n):
        top[i], mass[i] = 0.0, 0.0
    for k in range(each):
        for i in every(n):
            top[i] = max(top[i], eta[k][i])
    loss = 0.0
    for i in every(n):
        observed = view(data.y)[i] - 1
        loss += summed(weights[i] * (top[i] - where(observed < 0, 0.0, eta[max(observed, 0)][i])))
    for k in range(each):
        for i in every(n):
            chances[k][i] = clamped_exp(eta[k][i] - top[i])
            mass[i] += chances[k][i]
    for i in every(n):
        chances[each][i] = clamped_exp(-top[i])
        mass[i] += chances[each][i]
    for i in every(n):
        loss += summed(weights[i] * log_of_positive(mass[i]))
    for k in range(each + 1):
        for i in every(n):
            chances[k][i] /= mass[i]
    for k in range(each):
        for i in every(n):
            seen = where(view(data.y)[i] == k + 1, 1.0, 0.0)
            view(work.slope)[k][i] = weights[i] * (chances[k][i] - seen)
    return 2 * loss


@step
def multinomial_hessian(data: Data, work: LogitWork, first: int, rank: int) -> None:
    """The Hessian's rows from column `first` on. Each pair of classes adds its contrast."""
    n, each, chances, weights = (
        len(data.y),
        data.predictors,
        view(work.point),
        stretch_weights(work),
    )
    for one in range(each):
        for other in range(one + 1, each + 1):
            clear_rows(work.products, first, rank)
            for start in range(0, n, STRETCH):
                count = min(STRETCH, n - start)
                for k in every(count):
                    i = start + k
                    weights[k] = view(data.weights)[i] * chances[one][i] * chances[other][i]
                accumulate(work, view(view(work.values), start), count, first, rank)
            transfer(work, first, rank, each, one, one, 1.0)
            if other < each:
                transfer(work, first, rank, each, other, other, 1.0)
                transfer(work, first, rank, each, other, one, -1.0)
                transfer(work, first, rank, each, one, other, -1.0)


@step
def multinomial_excess(data: Data, work: LogitWork) -> None:
    """Fill in each lane's excess and strain."""
    each, chances, lanes, own = data.predictors, view(work.point), view(work.lanes), view(work.move)
    for lane in blocks(LANES):
        excess, strain, share = spread(0.0), spread(0.0), lanes[SHARE][lane]
        for i in every(len(data.y)):
            further, mean = view(view(work.moves), i * each), spread(0.0)
            for k in range(each):
                mean = mean + chances[k][i] * (own[k][i] + share * further[k][lane])
            row, strain = chances[each][i] * excess_of(0.0 - mean), max(strain, highest(mean))
            for k in range(each):
                u = own[k][i] + share * further[k][lane] - mean
                row, strain = row + chances[k][i] * excess_of(u), max(strain, highest(0.0 - u))
            excess = excess + summed(view(data.weights)[i] * row)
        lanes[EXCESS][lane], lanes[STRAIN][lane] = excess, strain
