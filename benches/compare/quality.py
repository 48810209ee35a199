"""Checks that our answers are as good as the peers'. A row counts only if they are."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn.svm
from job import Job
from sklearn.metrics import pairwise_kernels, r2_score
from timing import Outcome

Verdict = tuple[bool, str]


def test_score(job: Job, outcome: Outcome) -> float:
    predicted, truth = outcome.arrays["predicted"], job.data.yt
    if job.model == "one-class":
        # The share called normal: class 0 from the Rust API, and otherwise +1.
        return float(np.mean(predicted == (1 if predicted.min() < 0 else 0)))
    if job.data_name == "flights-signs":
        return float(np.mean(np.sign(predicted) == truth))
    return float(np.mean(predicted == truth) if truth.dtype.kind in "iu" else r2_score(truth, predicted))


def products(job: Job, rows: np.ndarray, support: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """K[rows, support] @ coefficients, in plain f64."""
    assert job.peer
    peer, x = job.peer(sklearn.svm, job.gamma), job.data.x
    parameters = {"metric": peer.kernel, "gamma": peer.gamma, "degree": peer.degree, "coef0": peer.coef0}
    centers = x[support]
    blocks = (x[rows[first : first + 2000]] for first in range(0, len(rows), 2000))
    return np.vstack(
        [pairwise_kernels(block, centers, filter_params=True, **parameters) @ coefficients for block in blocks]
    )


def violation(residuals: np.ndarray, values: np.ndarray, lower: Any, upper: Any) -> float:
    """The most by which a variable that can rise has a larger residual than one that can fall."""
    rising, falling = residuals[values < upper * (1 - 1e-12)], residuals[values > lower * (1 - 1e-12)]
    return max(0.0, rising.max(initial=-np.inf) - falling.min(initial=np.inf))


def kkt_gap(job: Job, ours: Outcome) -> float:
    """The largest violation of optimality: over every row, or every 50th of 100,000 and more."""
    y, support = job.data.y, ours.arrays["support"].astype(int)
    coefficients, c = ours.arrays["coefficients"].reshape(len(support), -1), job.settings.get("C", 1)
    beta = np.zeros((len(y), coefficients.shape[1]))
    beta[support] = coefficients
    checked = np.arange(0, len(y), 1 if len(y) < 100_000 else 50)
    if job.model in ("svr", "nu-svr", "one-class"):
        scores, values = products(job, checked, support, coefficients)[:, 0], beta[checked, 0]
        if job.model == "one-class":
            return violation(-scores, values, 0, 1)
        if job.model == "nu-svr":
            # Each side of the tube has a sum, and so an offset, of its own.
            return max(violation(side * (y[checked] - scores), np.maximum(side * values, 0), 0, c) for side in (1, -1))
        epsilon, sides = job.settings["epsilon"], np.repeat([1, -1], len(checked))
        twins = np.concatenate([np.maximum(values, 0), np.minimum(values, 0)])
        return violation(
            np.tile(y[checked] - scores, 2) - epsilon * sides, twins, np.minimum(c * sides, 0), np.maximum(c * sides, 0)
        )
    counts = np.bincount(y)
    costs = c * (len(y) / len(counts) / counts[y] if "class_weights" in job.settings else np.ones(len(y)))[checked]
    pairs = list(itertools.combinations(np.unique(y), 2))
    by_pair = np.column_stack([np.where(y == a, beta[:, b - 1], 0) + np.where(y == b, beta[:, a], 0) for a, b in pairs])
    gaps, y, all_scores = [], y[checked], products(job, checked, support, by_pair[support])
    for (a, b), everywhere, scores in zip(pairs, by_pair.T, all_scores.T, strict=True):
        bounds = np.where(y == b, 1, -1) * (np.abs(everywhere).max() if job.model == "nu-svc" else costs)
        values, signs = everywhere[checked], np.sign(bounds)
        for rows in [y == a, y == b] if job.model == "nu-svc" else [(y == a) | (y == b)]:
            lower, upper = np.minimum(bounds[rows], 0), np.maximum(bounds[rows], 0)
            gaps.append(violation((signs - scores)[rows], values[rows], lower, upper))
    return max(gaps)


def same_score(job: Job, ours: Outcome, peer: Outcome | None) -> Verdict:
    score = test_score(job, ours)
    if peer is None:
        return True, f"score {score:.4f}, no peer finished"
    theirs = test_score(job, peer)
    # On a small test set, one row on the boundary is already more than 0.002.
    return abs(score - theirs) <= max(0.002, 1 / len(job.data.yt)) + 1e-12, f"score {score:.4f} against {theirs:.4f}"


def svm(job: Job, ours: Outcome, peer: Outcome | None) -> Verdict:
    is_same, words = same_score(job, ours, peer)
    if "support" not in ours.arrays:
        return is_same, words
    gap = kkt_gap(job, ours)
    return is_same and gap <= 1e-3, f"{words}, gap {gap:.2e}"


def same_values(job: Job, ours: Outcome, peer: Outcome | None) -> Verdict:
    if peer is None and job.kind != "gram":
        return True, ours.note
    if peer is None:
        return True, f"{len(ours.arrays['predicted']) ** 2 / min(ours.seconds.values()):.1e} entries a second"
    theirs = peer.arrays["predicted"].ravel()
    difference = np.abs(ours.arrays["predicted"].ravel() - theirs).max() / np.abs(theirs).max()
    return difference <= 1e-6, f"values differ by {difference:.0e}"


def no_worse(job: Job, ours: Outcome, peer: Outcome | None) -> Verdict:
    return peer is None or test_score(job, ours) >= test_score(job, peer) - 0.002, same_score(job, ours, peer)[1]


def compared(
    name: str, judge: Callable[[np.ndarray, np.ndarray], Verdict]
) -> Callable[[Job, Outcome, Outcome | None], Verdict]:
    def check(_: Job, ours: Outcome, peer: Outcome | None) -> Verdict:
        if peer is None or name not in ours.arrays:
            return True, "not compared"
        return judge(ours.arrays[name].ravel(), peer.arrays[name].ravel())

    return check


def same_eigenvalues(ours: np.ndarray, theirs: np.ndarray) -> Verdict:
    difference = np.abs(ours / theirs - 1).max()
    return difference <= 1e-6, f"eigenvalues differ by {difference:.0e}"


def as_much_variance(ours: np.ndarray, theirs: np.ndarray) -> Verdict:
    """The two sides draw different centers."""
    return ours.sum() >= 0.99 * theirs.sum(), f"variance {ours.sum():.1f} against {theirs.sum():.1f}"


def as_likely(ours: np.ndarray, theirs: np.ndarray) -> Verdict:
    return ours[0] >= theirs[0] - 1e-3, f"log-likelihood {ours[0]:.4f} against {theirs[0]:.4f}"


def same_folds(ours: np.ndarray, theirs: np.ndarray) -> Verdict:
    """Rows on the boundary, or on a tied vote, may fall either way."""
    difference = np.abs(ours - theirs)
    words = f"{np.sum(difference < 1e-6)} of {len(ours)} fold scores equal, the rest within {difference.max():.4f}"
    return difference.mean() <= 0.001, words


def as_good_a_winner(ours: np.ndarray, theirs: np.ndarray) -> Verdict:
    """The folds differ, so the scores agree only roughly."""
    words = f"best of {len(ours)}: {ours.max():.4f} against {theirs.max():.4f}"
    return len(ours) == len(theirs) and ours.max() >= theirs.max() - 0.005, words


def splice_accuracy(job: Job, ours: Outcome, _: Outcome | None) -> Verdict:
    return test_score(job, ours) > 0.94, f"accuracy {test_score(job, ours):.4f}"


CHECKS: dict[str, Callable[[Job, Outcome, Outcome | None], Verdict]] = {
    "svm": svm,
    "score": same_score,
    "values": same_values,
    "no worse": no_worse,
    "eigenvalues": compared("eigenvalues", same_eigenvalues),
    "variance": compared("eigenvalues", as_much_variance),
    "likelihood": compared("likelihood", as_likely),
    "folds": compared("predicted", same_folds),
    "none": lambda _job, ours, _peer: (True, ours.note),
    "winner": compared("predicted", as_good_a_winner),
    "dna": splice_accuracy,
}
