"""Whether two sets of scores lie further apart than chance would put them."""

from math import comb

import numpy as np
from numpy.typing import NDArray

from cfi.train.audit.results import Separation

ALARM_AUC = 0.7
# The chance of a false alarm, shared between all the tests of one check.
SIGNIFICANCE = 0.01
_EXACT_UP_TO = 20


def separation(higher: NDArray[np.float64], lower: NDArray[np.float64], tests: int) -> Separation:
    """The AUC of `higher` over `lower`. An alarm needs it to be both large and significant."""
    from scipy.stats import mannwhitneyu, norm

    n, m = len(higher), len(lower)
    auc = float(mannwhitneyu(higher, lower, method="asymptotic").statistic) / (n * m)
    if auc < ALARM_AUC:
        return Separation(auc, False)
    # Both tails ignore ties, which makes them cautious. Held-out scores need that, for they are
    # not independent of each other.
    if min(n, m) <= _EXACT_UP_TO:
        chance = mannwhitneyu(higher, lower, alternative="greater", method="exact").pvalue
    else:
        chance = norm.sf((auc - 0.5) / np.sqrt((n + m + 1) / (12 * n * m)))
    return Separation(auc, bool(chance < SIGNIFICANCE / tests))


def can_alarm(n: int, m: int, tests: int) -> bool:
    """Whether even a perfect separation of so few videos would be significant."""
    return comb(n + m, n) > tests / SIGNIFICANCE
