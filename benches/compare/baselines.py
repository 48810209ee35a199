"""Vectorised NumPy versions of the permutation tests, which scikit-learn lacks."""

import numpy as np
from datasets import Data
from sklearn.metrics.pairwise import rbf_kernel

PERMUTATIONS = 499


def mmd(data: Data, gamma: float) -> float:
    """The unbiased statistic; every permutation's is computed beside it in one matrix product."""
    (m, n), rng = (len(data.x), len(data.xt)), np.random.default_rng(0)
    gram = rbf_kernel(np.vstack([data.x, data.xt]), gamma=gamma)
    np.fill_diagonal(gram, 0)
    first = np.column_stack([np.arange(m + n) < m, *(rng.permutation(m + n) < m for _ in range(PERMUTATIONS))]).astype(
        float
    )
    within, reach = np.einsum("ij,ij->j", first, gram @ first), gram.sum(1) @ first
    others = gram.sum() - 2 * reach + within
    return float((within / (m * (m - 1)) + others / (n * (n - 1)) - 2 * (reach - within) / (m * n))[0])


def hsic(data: Data, gamma: float) -> float:
    """The statistic of the first half of the columns against the second."""
    left, right = (rbf_kernel(half, gamma=gamma) for half in np.hsplit(data.x, 2))
    n, rng = len(left), np.random.default_rng(0)
    left = left - left.mean(0) - left.mean(1)[:, None] + left.mean()
    orders = [np.arange(n), *(rng.permutation(n) for _ in range(PERMUTATIONS))]
    statistics = [np.vdot(left, right[order].take(order, axis=1)) / n**2 for order in orders]
    return float(statistics[0])
