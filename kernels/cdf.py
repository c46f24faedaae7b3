"""The steps of the c.d.f. estimator, each for many rows of counts at once.

Arrays over *levels* run from the least extreme p-value to the most. At each, `found` statistics
were seen, `expected` would be if all were null, and a *curve* is a fit of the one over the other.
`noise` is n / m, the controls' share of the variance, and 0 for a known null.

No kernel here calls another, which would double the time that the first run spends compiling.
"""

import math

from .jit import Floats, Ints, kernel

# The rows of a summary; `infimum` explains them.
PI0, CAUTIOUS_PI0, ALPHA_STAR, RAW_PI0, ERROR = range(5)
LEAST_PI0, MOST_PI0, PRICE, DOUBT, CHOSEN, LAST, SUMMARY = range(5, 12)
WEAK, STEPS, RAW = 0, -2, -1  # Candidate curves; the other smooth ones lie between.

PARAMETER = 4.0  # The deviance that a step or a component must earn.
TEMPERATURE = 4.0  # A curve that scores this much worse weighs 1 / e as much.
GUARD = 1.5  # Standard errors by which smoothing may move the raw ratio.
CAUTION = 2.0  # Standard errors added to the pi0 of q-values.
MOST_DOUBT = 0.2  # The f / h below which a cluster of statistics needs more than its own density.
LARGEST_BLOCK = 200.0  # The largest cluster that is put down to correlation in full.
STIFFNESS = 300.0  # The precision of a change in the asymmetry from one level to the next,
SYMMETRY = 0.03  # and of the asymmetry itself at each level.


@kernel
def infimum(
    found: Floats,
    expected: Floats,
    n: Floats,
    noise: Floats,
    histogram: Floats,
    precision: Floats,
    raw: Floats,
    summary: Floats,
) -> None:
    """Minimise an upper confidence bound of r(alpha) = H(F^-1(alpha)) / alpha.

    Also fills the `histogram` found / expected and its `precision`, and the `raw` curve, which is
    r(alpha*) up to alpha* and the histogram beyond. Both leave out the most extreme statistic,
    as `found` then does: on its own it is no evidence about its neighbourhood. Those in an open
    last level that the null cannot reach all stay, so a wild value changes little else.
    """
    rows, levels = found.shape
    for row in range(rows):
        seen = null = 0.0
        last = 0
        for j in range(levels):
            if null < 0.499 * n[row]:
                seen, null = seen + found[row, j], null + expected[row, j]
            if found[row, j] > 0 and (j < levels - 1 or expected[row, j] > 1e-6):
                last = j
        guess = max(seen / null, 2 / n[row])  # r(1/2)
        variance = guess * (1 + noise[row] * guess)  # Of a ratio, times the expected count.
        strictness = min(max(0.75 * math.log10(2 * n[row] / (1 + noise[row])), 1.5), 3.0)
        margin = strictness * math.sqrt(n[row] * variance)

        chosen, least, ratio, within = 0, math.inf, 1.0, n[row]
        seen = null = 0.0
        for j in range(levels):
            seen, null = seen + found[row, j], null + expected[row, j]
            if seen + margin < least * null:
                chosen, least, ratio, within = j, (seen + margin) / null, seen / null, null
        ratio, alpha = min(ratio, 1.0), min(within / n[row], 1.0)
        error = math.sqrt(ratio * (1 - ratio * alpha + noise[row] * ratio * (1 - alpha)) / within)
        summary[RAW_PI0, row], summary[ALPHA_STAR, row] = ratio, alpha
        summary[CAUTIOUS_PI0, row] = min(ratio + 1 / within + CAUTION * error, 1.0)
        leeway = GUARD * math.sqrt(variance / within)
        # A pi0 of 0 would give every row the same local FDR.
        summary[LEAST_PI0, row] = max(ratio - leeway, 0.5 / max(n[row], 1.0))
        # In a small sample smoothing takes weak effects for noise, even when most rows are signal.
        trust = min(max(3 * ratio - 0.9, 0.0) + n[row] / (1 + noise[row]) / 1000, 1.0)
        summary[MOST_PI0, row] = min(ratio + trust * leeway, 1.0)
        summary[ERROR, row] = math.sqrt(variance / n[row])  # That of r(1/2).
        # A component that resembles the null must earn about a standard error; less if the
        # sample is small or the signal plainly dense.
        summary[PRICE, row] = 0.4 * strictness * min(guess, 1.0) * math.sqrt(n[row] / variance)

        # A block of correlated nulls looks like a cluster of signals, but Simes' test of the
        # global null allows for that. Until it rejects, f / h is held above `doubt`, unless
        # the cluster is too large for a block or few controls limit the p-values.
        seen, null, simes, cluster = 0.0, 0.0, 1.0, 0.0
        for j in range(levels - 1, -1, -1):
            seen, null = seen + found[row, j], null + expected[row, j]
            if null < simes * seen:
                simes = null / seen
            if null < MOST_DOUBT * seen:
                cluster = seen
        plausible = min(max(2 - cluster / min(n[row] / 20, LARGEST_BLOCK), 0.0), 1.0)
        summary[DOUBT, row] = min(8 * simes, MOST_DOUBT) * plausible / (1 + 5 * noise[row])

        summary[CHOSEN, row], summary[LAST, row] = chosen, last
        found[row, last] = max(found[row, last] - 1, 0.0)
        for j in range(levels):
            seen = null = 1e-300
            for k in range(j - 2, j + 3):
                if 0 <= k < levels:
                    nearness = 3 - abs(k - j)
                    seen, null = seen + nearness * found[row, k], null + nearness * expected[row, k]
            pilot = max(seen / null, guess) + 0.2 / max(expected[row, j], noise[row])
            precision[row, j] = expected[row, j] / (pilot * (1 + noise[row] * pilot))
            histogram[row, j] = found[row, j] / expected[row, j]
            raw[row, j] = ratio if j <= chosen else histogram[row, j]


@kernel
def isotonic(curves: Floats, weights: Floats, centre: int, steps: Floats, work: Floats) -> None:
    """Make each row rise outwards from the index `centre`, in place, and count its `steps`."""
    rows, cells = curves.shape
    for task in range(2 * rows):
        row, upwards = task // 2, task % 2 == 0
        blocks = 0
        for i in range(cells - centre if upwards else centre):
            j = centre + i if upwards else centre - 1 - i
            total, weight, start = curves[row, j] * weights[row, j], weights[row, j], float(i)
            while blocks and work[0, blocks - 1] * weight >= total * work[1, blocks - 1]:
                blocks -= 1
                total, weight = total + work[0, blocks], weight + work[1, blocks]
                start = work[2, blocks]
            work[0, blocks], work[1, blocks], work[2, blocks] = total, weight, start
            blocks += 1
        if blocks:
            steps[row] += blocks - 1
        for i in range((cells - centre if upwards else centre) - 1, -1, -1):
            if i < work[2, blocks - 1]:
                blocks -= 1
            j = centre + i if upwards else centre - 1 - i
            curves[row, j] = work[0, blocks - 1] / work[1, blocks - 1]


@kernel
def average(
    found: Floats,
    expected: Floats,
    n: Floats,
    noise: Floats,
    curves: Floats,
    floors: Floats,
    scores: Floats,
    out: Floats,
    summary: Floats,
) -> None:
    """Average the `curves` into `out`, and their `floors` into pi0, by penalised likelihood.

    The likelihood is Poisson for a known null, and binomial against the controls in each level.
    `scores` come as numbers of parameters, and leave as penalised deviances. The weak curve is
    only scored.
    """
    rows, candidates, levels = curves.shape
    for row in range(rows):
        score, pi0 = math.inf, 0.0
        for i in range(candidates):
            # The price of its components shrank the curve, so it is scaled to the data again.
            seen = fitted = 1e-300
            for j in range(levels):
                weight = 1 / (1 + noise[row] * curves[row, i, j])
                seen += weight * found[row, j]
                fitted += weight * expected[row, j] * curves[row, i, j]
            scale = seen / fitted
            floors[row, i] *= scale

            rival = PARAMETER * scores[row, i]
            for j in range(levels):
                seen, fitted = found[row, j], expected[row, j] * scale * curves[row, i, j] + 1e-3
                if seen > 0:
                    rival += 2 * seen * math.log(seen / fitted)
                if noise[row] > 0:
                    controls = expected[row, j] / noise[row] + 1e-3
                    rival += 2 * (seen + controls) * math.log1p((fitted - seen) / (seen + controls))
                else:
                    rival += 2 * (fitted - seen)
            scores[row, i] = rival
            if i == WEAK:
                continue

            share = 1 / (1 + math.exp((rival - score) / TEMPERATURE))
            score = min(score, rival) + TEMPERATURE * math.log(max(share, 1 - share))
            for j in range(levels):
                out[row, j] = (1 - share) * out[row, j] + share * scale * curves[row, i, j]
            pi0 += share * (floors[row, i] - pi0)
        # The statistic that was left out is null with its own local FDR.
        pi0 += min(pi0 / (out[row, int(summary[LAST, row])] + 1e-300), 1.0) / n[row]
        summary[PI0, row] = max(min(pi0, summary[MOST_PI0, row]), summary[LEAST_PI0, row])
        summary[CAUTIOUS_PI0, row] = max(summary[CAUTIOUS_PI0, row], summary[PI0, row])


@kernel
def unfold(
    tests: Floats,
    nulls: Floats,
    level: Ints,
    centre: int,
    summary: Floats,
    curves: Floats,
    work: Floats,
    out: Floats,
) -> None:
    """Fill `out` with h / f by cell, sharing each level's excess over pi0 between its sides.

    The upper side gets 1 + d times the excess and the lower 1 - d, where d is a penalised
    least-squares fit that changes slowly from level to level. `tests` and `nulls` are the counts
    found and expected in each cell.
    """
    (rows, cells), levels = tests.shape, curves.shape[1]
    pivot, lean, excess = 0, 1, 2
    for row in range(rows):
        pi0, most = summary[PI0, row], 1 / summary[DOUBT, row]
        for j in range(levels):
            work[pivot, j], work[lean, j] = SYMMETRY, 0.0
            work[excess, j] = max(curves[row, j] - pi0, 0.0)
        for c in range(cells if 0 < centre < cells else 0):
            j = level[c]
            ratio = pi0 + work[excess, j]
            posterior = work[excess, j] / ratio * (1 if c >= centre else -1)
            work[pivot, j] += posterior * posterior * nulls[row, c] * ratio
            work[lean, j] += posterior * (tests[row, c] - nulls[row, c] * ratio)
        for j in range(1, levels):
            kept = STIFFNESS / (STIFFNESS + work[pivot, j - 1])
            work[pivot, j] += kept * work[pivot, j - 1]
            work[lean, j] += kept * work[lean, j - 1]
        d = stiffness = 0.0
        for j in range(levels - 1, -1, -1):
            d = (work[lean, j] + stiffness * d) / (work[pivot, j] + stiffness)
            work[lean, j], stiffness = min(max(d, -1.0), 1.0), STIFFNESS
        for c in range(cells):
            d = work[lean, level[c]] * (1 if c >= centre else -1)
            out[row, c] = min(pi0 + (1 + d) * work[excess, level[c]], most)
