"""A variant's figures beside those of the variant that it is compared with."""

import numpy as np
from scipy.stats import ttest_rel


def figures(values, last):
    """The mean and standard deviation, and the p of a paired t-test against `last`."""
    if not np.isfinite([values, last]).all():
        return [f"{np.mean(values):.2f}", ""]
    p = f"{ttest_rel(values, last).pvalue:.2g}" if np.ptp(np.subtract(values, last)) else ""
    return [f"{np.mean(values):.2f} ± {np.std(values, ddof=1):.2f}", p]
