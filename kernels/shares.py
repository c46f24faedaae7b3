"""The loops of the prior over the groups' non-null shares."""

from .jit import Floats, kernel, summing_kernel


@kernel
def weighted_sums(weights: Floats, rows: Floats, out: Floats) -> None:
    """Add the matrix product to `out`. Most weights are 0 when they count a small group's rows."""
    for g in range(len(weights)):
        for k in range(len(rows)):
            weight = weights[g, k]
            if weight != 0:
                for j in range(rows.shape[1]):
                    out[g, j] += weight * rows[k, j]


@summing_kernel
def fit_prior(
    likelihoods: Floats, weights: Floats, steps: int, prior: Floats, work: Floats
) -> None:
    """Take EM steps from `prior`, in place. One more group is spread evenly, so no mass is 0."""
    for _ in range(steps):
        groups = 1.0
        for k in range(len(prior)):
            work[k] = 0.0
        for g in range(len(likelihoods)):
            total = 0.0
            for k in range(len(prior)):
                total += likelihoods[g, k] * prior[k]
            scale, groups = weights[g] / total, groups + weights[g]
            for k in range(len(prior)):
                work[k] += likelihoods[g, k] * scale
        for k in range(len(prior)):
            prior[k] = (prior[k] * work[k] + 1 / len(prior)) / groups
