"""Rows as people hold them."""

import mercer
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.base import clone


def frame(X):
    return pd.DataFrame(X, columns=list("abcd"))


def arrow(X):
    return pa.Table.from_pandas(frame(X))


@pytest.mark.parametrize("holder", [frame, arrow, sp.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "model", [mercer.KernelPCA(2), mercer.Nystroem(), mercer.RBFSampler(), mercer.PolynomialCountSketch()], ids=repr
)
def test_features_keep_the_precision(model, dtype, holder, X):
    assert clone(model).fit_transform(holder(X.astype(dtype))).dtype == dtype


def with_spare_room(X):
    X.data, X.indices = np.r_[X.data, np.nan], np.r_[X.indices, X.indices[:1]]


def with_spare_data(X):
    X.data = np.r_[X.data, 1.0]


def with_wide_starts(X):
    X.indptr = X.indptr.astype(np.int64)


def with_wide_indices(X):
    X.indices = X.indices.astype(np.int64)


@pytest.mark.parametrize("disorder", [with_spare_room, with_spare_data, with_wide_starts, with_wide_indices])
@pytest.mark.parametrize("kind", [sp.csr_array, sp.csr_matrix])
def test_an_untidy_sparse_matrix(kind, disorder, rng):
    tidy, classes = kind(rng.random((100, 200)) * (rng.random((100, 200)) < 0.05)), rng.integers(2, size=100)
    untidy = tidy.copy()
    disorder(untidy)
    expected, stored = mercer.SVC().fit(tidy, classes).decision_function(tidy), len(untidy.data)
    assert_array_equal(mercer.SVC().fit(untidy, classes).decision_function(untidy), expected)
    assert len(untidy.data) == stored


@pytest.mark.parametrize("holder", [np.array, list, pd.Series, pd.Categorical, pa.array, pd.DataFrame])
def test_words_are_categories_in_a_test(holder, X, labels):
    indicators = (labels[:, None] == np.unique(labels)).astype(float)
    found, expected = mercer.hsic_test(X, holder(labels.tolist())), mercer.hsic_test(X, indicators)
    assert (found.statistic, found.pvalue) == (pytest.approx(expected.statistic), 0.001)


def test_both_samples_share_their_categories():
    first, second = (
        pd.DataFrame({"word": words * 10, "size": np.arange(20.0) / 20}) for words in (["a", "b"], ["b", "c"])
    )
    coded = [np.column_stack([np.array(own.word)[:, None] == ["a", "b", "c"], own["size"]]) for own in (first, second)]
    assert mercer.mmd_test(first, second).statistic == pytest.approx(mercer.mmd_test(*coded).statistic)


@pytest.mark.parametrize(
    ("words", "phrase"), [(["a", "b", "a", None], "row 3 is None"), (list("abcd"), "string kernel")]
)
def test_words_that_are_no_categories(words, phrase):
    with pytest.raises(ValueError, match=phrase):
        mercer.hsic_test([1, 2, 3, 4], words)


def test_arrow_tables_in_a_test(X, queries):
    assert mercer.mmd_test(arrow(X), arrow(queries)) == mercer.mmd_test(frame(X), frame(queries))
    with pytest.raises(ValueError, match="the same ones"):
        mercer.mmd_test(arrow(X), frame(queries)[list("bacd")])
