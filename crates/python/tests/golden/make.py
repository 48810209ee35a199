"""Pickles one of everything with the installed Mercer, beside its answers: `python make.py FOLDER PROGRAM`.

Each release gets a new folder. The files of an earlier one are never replaced.
"""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import mercer
import mercer.dask
import numpy as np
import pandas as pd
import scipy.sparse as sp
from mercer import kernels
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics.pairwise import rbf_kernel

METHODS = ["predict", "decision_function", "predict_proba", "score_samples", "transform", "__call__"]
PENGUINS = Path(__file__).parents[4] / "examples/data/penguins.csv"

rng = np.random.default_rng(0)
X, queries = rng.normal(size=(40, 3)), rng.normal(size=(6, 3))
y = np.sin(X[:, 0]) + X[:, 1] / 2 + 0.1 * rng.normal(size=len(X))
Y, labels = np.column_stack([y, y**2]), np.array(["low", "mid", "top"])[np.digitize(y, [-0.4, 0.4])]
words, columns = ["GATTACA", "GATTTCA", "CCGGCCG", "CCGGACG"], ["a", "b", "c"]
drawn = {"n_components": 8, "random_state": 0}


def on_numbers():
    process, white = mercer.GaussianProcessRegressor, gp.ConstantKernel() * gp.RBF() + gp.WhiteKernel(0.1)
    return {
        "svc": mercer.SVC(probability=True, class_weight="balanced", random_state=0).fit(X, labels),
        "svc-expression": mercer.SVC(kernel="polynomial(degree=2)").fit(X, labels),
        "svc-object": mercer.SVC(kernel=0.5 * kernels.rbf() + kernels.linear()).fit(X, y > 0),
        "svc-callable": mercer.SVC(kernel=rbf_kernel).fit(X, labels),
        "svc-sparse": mercer.SVC(kernel="linear").fit(sp.csr_array(X), labels),
        "svc-unfitted": mercer.SVC(kernel="polynomial(degree=2)"),
        "nu-svc": mercer.NuSVC(nu=0.3).fit(X.astype(np.float32), labels),
        "svr": mercer.SVR().fit(X, y),
        "nu-svr": mercer.NuSVR(kernel="poly").fit(X, y),
        "one-class": mercer.OneClassSVM(nu=0.2).fit(X),
        "ridge": mercer.KernelRidge([0.1, 1], kernel="rbf").fit(X, Y),
        "ridge-cv": mercer.KernelRidgeCV().fit(X, y),
        "nystroem-ridge": mercer.NystroemRidge(**drawn).fit(X, y),
        "nystroem-ridge-dask": mercer.dask.NystroemRidge(**drawn).fit(X, Y),
        "pca": mercer.KernelPCA(2, kernel="rbf", fit_inverse_transform=True).fit(X),
        "pca-linear": mercer.KernelPCA(fit_inverse_transform=True).fit(X),
        "pca-centers": mercer.KernelPCA(2, kernel="rbf", n_centers=10, random_state=0).fit(X),
        "perceptron": mercer.KernelPerceptron(average=True).fit(X, labels),
        "perceptron-centers": mercer.KernelPerceptron(n_centers=20).fit(X, labels),
        "logistic": mercer.KernelLogisticRegression().fit(X, labels),
        "logistic-linear": mercer.KernelLogisticRegression(kernel="linear").fit(X, labels),
        "kmeans": mercer.KernelKMeans(3, random_state=0).fit(X),
        "gp": process(white, normalize_y=True).fit(X, y),
        "gp-expression": process("1 * rbf", alpha=0.1, fit_noise=True).fit(X, Y),
        "gp-alphas": process(gp.Matern(nu=2.5), alpha=np.linspace(0.01, 0.1, len(X))).fit(X, y),
        "nystroem": mercer.Nystroem(**drawn).fit(X),
        "rbf-sampler": mercer.RBFSampler(**drawn).fit(X),
        "count-sketch": mercer.PolynomialCountSketch(**drawn).fit(X),
        "search": mercer.KernelSearchCV(mercer.SVC(), {"C": [1, 10]}, cv=2).fit(X, labels),
        "kernel": 0.5 * kernels.matern(nu=2.5) + kernels.polynomial(degree=2, gamma=0.3) ** 2,
        "kernel-mapped": kernels.mapped(kernels.rbf(gamma=0.5), kernels.polynomial_basis(degree=2)),
    }


def everything(program, scratch):
    """Each object by name, with the rows that it is asked about. A dictionary stands for a data frame."""
    found = {name: (own, queries) for name, own in on_numbers().items()}
    found["svc-precomputed"] = mercer.SVC(kernel="precomputed").fit(rbf_kernel(X), labels), rbf_kernel(queries, X)
    found["svc-text"] = mercer.SVC(kernel="spectrum(k=2)").fit(words, [0, 0, 1, 1]), ["GATTAGA", "CCGA"]
    named = pd.DataFrame(queries, columns=columns).to_dict("list")
    found["svr-frame"] = mercer.SVR().fit(pd.DataFrame(X, columns=columns), y), named
    found["svc"][0].save(scratch / "plain")
    found["loaded"] = mercer.load(scratch / "plain"), queries
    subprocess.run([program, "train", PENGUINS, "-t", "species", "--proba", "-o", scratch / "table"], check=True)
    found["loaded-table"] = mercer.load(scratch / "table"), pd.read_csv(PENGUINS)[3::40].to_dict("list")
    return found


def answers(own, rows):
    """What each method gives, and each fitted attribute that is an array of numbers."""
    rows, found = pd.DataFrame(rows) if isinstance(rows, dict) else rows, {}
    for name in [*METHODS, *(name for name in dir(own) if name.endswith("_") and not name.startswith("_"))]:
        try:
            value = getattr(own, name)(rows) if name in METHODS else getattr(own, name)
        except (AttributeError, ValueError):
            continue
        if name in METHODS or isinstance(value, np.ndarray | float):
            found[name] = value
    if isinstance(own, mercer.GaussianProcessRegressor):
        found["std"] = own.predict(rows, return_std=True)[1]
    if getattr(own, "fit_inverse_transform", False):
        found["inverse"] = own.inverse_transform(own.transform(rows))
    return found


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        for name, (own, rows) in everything(sys.argv[2], Path(scratch)).items():
            (folder / f"{name}.pickle").write_bytes(pickle.dumps((own, rows, answers(own, rows))))
