"""Writes `scikit-learn.json`: small data, and what scikit-learn makes of them."""

import json
from pathlib import Path

import numpy as np
import sklearn
from sklearn import cluster, decomposition, gaussian_process, kernel_ridge, linear_model, metrics, svm

rng = np.random.default_rng(0)
x, queries = rng.normal(size=(80, 3)).round(2), rng.normal(size=(6, 3)).round(2)
y = (np.sin(1.5 * x[:, 0]) + x[:, 1] * x[:, 2] / 2 + 0.3 * rng.normal(size=80)).round(2)
labels, weights = np.digitize(y, [-0.5, 0.3]), rng.integers(1, 4, 80) / 2
rbf = {"gamma": 0.5, "tol": 1e-9}

# scikit-learn's pairwise scores are positive for the first class of a pair, and ours for the second.
scores = {
    "svc C=5": -svm.SVC(C=5, decision_function_shape="ovo", **rbf).fit(x, labels, weights).decision_function(queries),
    "nu-svc nu=0.4": -svm.NuSVC(nu=0.4, decision_function_shape="ovo", **rbf)
    .fit(x, labels, weights)
    .decision_function(queries),
    "svr C=5": svm.SVR(C=5, **rbf).fit(x, y, weights).predict(queries),
    "nu-svr C=5 nu=0.4": svm.NuSVR(C=5, nu=0.4, **rbf).fit(x, y, weights).predict(queries),
    "one-class nu=0.2": svm.OneClassSVM(nu=0.2, **rbf).fit(x, sample_weight=weights).decision_function(queries),
    "ridge alpha=0.1 intercept=false": kernel_ridge.KernelRidge(0.1, kernel="rbf", gamma=0.5)
    .fit(x, y, weights)
    .predict(queries),
    "primal-ridge alpha=3": linear_model.Ridge(3).fit(x, y, weights).predict(queries),
    "ridge-classifier alpha=3 kernel=linear": linear_model.RidgeClassifier(3)
    .fit(x, labels, weights)
    .decision_function(queries),
}
logistic = linear_model.LogisticRegression(C=2, tol=1e-12, solver="newton-cg").fit(x, labels, weights)
scores["primal-logistic C=2"] = scores["logistic C=2 kernel=linear"] = logistic.decision_function(queries)
pca = decomposition.KernelPCA(3, kernel="rbf", gamma=0.5, eigen_solver="dense").fit(x)
process = gaussian_process.GaussianProcessRegressor(2 * gaussian_process.kernels.RBF(1), alpha=0.1, optimizer=None).fit(
    x, y
)
means = cluster.KMeans(4, init=x[[3, 10, 20, 50]], n_init=1, tol=0).fit(x)
predicted, chances = logistic.predict(x), logistic.predict_proba(x)
fitted = linear_model.Ridge(3).fit(x, y, weights).predict(x)
class_scores = logistic.decision_function(x)
weighted = {"sample_weight": weights}

reference = scores | {
    "x": x,
    "queries": queries,
    "y": y,
    "labels": labels,
    "weights": weights,
    "probabilities": logistic.predict_proba(queries),
    "pca": pca.transform(queries),
    "eigenvalues": pca.eigenvalues_,
    "gp mean": process.predict(queries),
    "gp deviation": process.predict(queries, return_std=True)[1],
    "gp covariance": process.predict(queries, return_cov=True)[1],
    "gp likelihood": process.log_marginal_likelihood_value_,
    "kmeans": means.labels_,
    "inertia": means.inertia_,
    "class metrics": [
        metrics.accuracy_score(labels, predicted, **weighted),
        metrics.balanced_accuracy_score(labels, predicted, **weighted),
        metrics.f1_score(labels, predicted, average="macro", **weighted),
        np.mean([metrics.roc_auc_score(labels == k, class_scores[:, k], **weighted) for k in range(3)]),
        metrics.log_loss(labels, chances, **weighted),
    ],
    "value metrics": [
        metric(y, fitted, **weighted)
        for metric in (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
    ],
    "version": [int(part) for part in sklearn.__version__.split(".")],
}
lines = (f"{json.dumps(name)}: {json.dumps(np.ravel(values).tolist())}" for name, values in reference.items())
Path(__file__).with_name("scikit-learn.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
