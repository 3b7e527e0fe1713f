"""Puts the few reflexes that are nearest to a stimulus in order, by what tells their examples apart.

Reflexes about one thing share most of their words, and a cosine gives those as much weight as the few that
differ. So a small classifier, a kernel ridge regression, is fitted to just these reflexes' nearest examples.
It is fitted anew for each stimulus, and nothing is kept: teaching costs nothing more, and no model can be stale.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

MOST_EXAMPLES = 16  # of each reflex
_RIDGE = 0.1
_FITTED_SHARE = 0.4


def merits(
    scores: Sequence[float], sizes: Sequence[int], among: NDArray[np.float32], near: NDArray[np.float32]
) -> list[float]:
    """One for each reflex, given its score and its number of examples.

    `among` has the cosines between all those examples, reflex by reflex, and `near` theirs with the stimulus.
    """
    kernel = np.exp(among - 1) + _RIDGE * np.eye(len(near))
    weights = np.linalg.solve(kernel, np.exp(near - 1))
    fitted = np.bincount(np.repeat(np.arange(len(sizes)), sizes), weights)
    blend: list[float] = (_FITTED_SHARE * fitted + (1 - _FITTED_SHARE) * np.array(scores)).tolist()
    return blend
