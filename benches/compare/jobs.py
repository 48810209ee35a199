"""Every benchmark row, with its targets: the fastest peer's time divided by ours."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import baselines
import numpy as np
from datasets import Data
from job import Job
from scipy.sparse import csr_matrix
from sklearn import linear_model
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics import pairwise
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

BOTH = ("scikit-learn", "oneDAL")
SVMS = {"svc": "SVC", "nu-svc": "NuSVC", "svr": "SVR", "nu-svr": "NuSVR", "one-class": "OneClassSVM"}
KERNELS: dict[str, tuple[str, dict[str, Any]]] = {
    "rbf": ("rbf(gamma={gamma})", {}),
    "linear": ("linear", {"kernel": "linear"}),
    "poly": ("polynomial(degree=3, gamma={gamma}, coef0=1)", {"kernel": "poly", "degree": 3, "coef0": 1}),
}


def svm(
    name: str, data: str, rows: int | None, target: float, model: str = "svc", kernel: str = "rbf", **own: Any
) -> Job:
    expression, keywords = KERNELS[kernel]

    def peer(library: Any, gamma: float) -> Any:
        return getattr(library, SVMS[model])(gamma=gamma, cache_size=4000, **keywords, **own)

    def ours(library: Any, gamma: float) -> Any:
        return getattr(library, SVMS[model])(gamma=gamma, **keywords, **own)

    targets = {"fit": target, "predict f32": 3, "predict f64": 3}
    settings = {name.replace("class_weight", "class_weights"): value for name, value in own.items()}
    job = Job(
        name, "svm", data, rows, peer, targets, "svm", model=model, kernel=expression, settings=settings, own=ours
    )
    return replace(job, peers=BOTH[:1] if model == "one-class" else BOTH)


def unseen_rows() -> Iterator[Job]:
    """The kinds of data that people bring, on which the solver's thresholds were not chosen."""
    for data, target, own in [
        ("flights-one-hot", 5, {"class_weight": "balanced"}),
        ("flights-hours", 5, {"class_weight": "balanced"}),
        ("fashion-100", 5, {}),
        ("fashion-180", 5, {}),
        ("embeddings-384", 3, {}),
        ("embeddings-512", 3, {}),
    ]:
        yield replace(svm(data, data, None, target, C=1, **own), group="unseen")


def svm_rows() -> Iterator[Job]:
    yield svm("spam-200", "spam", 200, 3, C=10)
    yield svm("spam", "spam", None, 6, C=10)
    yield svm("letter", "letter", None, 6, C=10)
    yield svm("letter-2", "letter-2", None, 8, C=10)
    yield svm("letter-2-nu", "letter-2", None, 8, "nu-svc", nu=0.2)
    yield svm("letter-2-poly", "letter-2", None, 6, kernel="poly", C=1)
    yield svm("shuttle", "shuttle", None, 8, C=10)
    yield svm("shuttle-one-class", "shuttle", None, 20, "one-class", nu=0.05)
    yield svm("flights", "flights", 30000, 10, C=1)
    yield svm("diamonds", "diamonds", 30000, 6, "svr", C=1, epsilon=0.1)
    yield replace(svm("quotes", "quotes", None, 4, C=10), fixed_gamma=1)
    yield svm("fashion-10k", "fashion", 10000, 3, C=10)
    yield replace(svm("fashion", "fashion", None, 2.5, C=10), peers=("oneDAL",))
    yield replace(
        svm("one-row", "letter-2", None, 0, C=10), kind="row", targets={"row": 2}, check="score", peers=BOTH[:1]
    )
    yield Job(
        "dna",
        "svm",
        "dna",
        None,
        None,
        {"fit": 0},
        "dna",
        model="svc",
        kernel="weighted_degree",
        fixed_gamma=1,
        peers=(),
    )


def sweep_rows() -> Iterator[Job]:
    """Far corners of C, gamma and the kernel, on data that no other SVM row uses."""
    cells = [("rbf", 10.0**exponent / 36) for exponent in range(-2, 3)] + [("linear", 1 / 36), ("poly", 1 / 36)]
    for kernel, gamma in cells:
        for c in (0.01, 1, 100, 10000):
            job = svm(f"sweep-{kernel}-{gamma:.1g}-C{c}", "satellite-2", None, 1, kernel=kernel, C=c)
            yield replace(job, group="sweep", fixed_gamma=gamma, targets={"fit": 1}, patience=10)


def gram(name: str, data: str, rows: int, kernel: str, peer: Callable[[float], Any] | None, **targets: float) -> Job:
    return Job(
        name, "gram", data, rows, (lambda _, gamma: peer(gamma)) if peer else None, targets, "values",
        kind="gram", kernel=kernel, peers=("scikit-learn",) if peer else (),
    )  # fmt: skip


def read_rows() -> Iterator[Job]:
    for kind, peer, target in [("libsvm", "scikit-learn", 8), ("csv", "pandas", 1)]:
        yield Job(f"read-{kind}", "read", "flights", None, None, {"read": target}, "values", kind=kind, peers=(peer,))


def gram_rows() -> Iterator[Job]:
    def rbf(gamma: float) -> Any:
        return partial(pairwise.rbf_kernel, gamma=gamma)

    def own(library: Any, gamma: float) -> Any:
        return partial(library.pairwise_kernels, metric="rbf", gamma=gamma)

    yield replace(gram("gram-letter", "letter", 10000, KERNELS["rbf"][0], rbf, f32=4, f64=4), own=own)
    yield replace(gram("gram-fashion", "fashion", 10000, KERNELS["rbf"][0], rbf, f32=2.5, f64=1.4), own=own)


def kernel_rows() -> Iterator[Job]:
    """Every kernel at small and large width, dense and sparse."""
    # The expression, scikit-learn's function if it has one, and whether that takes sparse rows.
    catalogue: list[tuple[str, Any, bool]] = [
        ("linear", pairwise.linear_kernel, True),
        ("polynomial(gamma=0.01)", partial(pairwise.polynomial_kernel, gamma=0.01), True),
        ("sigmoid(gamma=0.01)", partial(pairwise.sigmoid_kernel, gamma=0.01, coef0=0), True),
        ("cosine", pairwise.cosine_similarity, True),
        ("rbf(gamma=0.01)", partial(pairwise.rbf_kernel, gamma=0.01), True),
        ("laplacian(gamma=0.01)", partial(pairwise.laplacian_kernel, gamma=0.01), True),
        ("exponential(gamma=0.1)", gp.Matern(10, nu=0.5), False),
        ("matern(length_scale=10)", gp.Matern(10, nu=1.5), False),
        ("rational_quadratic(length_scale=10)", gp.RationalQuadratic(10), False),
        ("chi2(gamma=0.01)", partial(pairwise.chi2_kernel, gamma=0.01), False),
        ("additive_chi2", lambda x: (pairwise.additive_chi2_kernel(x) + x.sum(1) + x.sum(1)[:, None]) / 2, False),
    ]
    catalogue += [(kernel, None, False) for kernel in ("periodic", "intersection", "tanimoto", "anova", "constant")]
    catalogue += [(kernel, None, False) for kernel in ("acme.cauchy", "acme.gaussian(scale=10)")]
    for kernel, function, takes_sparse in catalogue:
        name = kernel.split("(")[0]
        for shape, data, rows in [("narrow", "letter+", 4000), ("wide", "fashion", 1500), ("sparse", "quotes", 4000)]:
            has_peer = function and (takes_sparse or shape != "sparse")
            # Both sides then spend their time in a matrix product, or in writing the result.
            is_gemm = (
                shape == "wide"
                and takes_sparse
                and name != "laplacian"
                or shape == "narrow"
                and name in ("linear", "cosine")
            )
            peer = partial(lambda function, _: function, function) if has_peer else None
            target = 1 if is_gemm else 3
            yield replace(gram(f"{name}-{shape}", data, rows, kernel, peer, f32=target, f64=target), group="kernels")
    for kernel, rows in [("spectrum", 2000), ("weighted_degree", 2000), ("mismatch", 300), ("subsequence", 300)]:
        yield replace(gram(f"{kernel}-strings", "dna", rows, kernel, None, f64=0), group="kernels", fixed_gamma=1)


def ridge(name: str, data: str, rows: int | None, gamma: float | None, alpha: float, target: float) -> Job:
    def peer(library: Any, gamma: float) -> Any:
        return library.KernelRidge(kernel="rbf", gamma=gamma, alpha=alpha)

    settings = {"alpha": alpha, "intercept": "false"}
    return Job(
        name, "models", data, rows, peer, {"fit": target}, "values", model="ridge", settings=settings, fixed_gamma=gamma
    )


def pca(name: str, data: str, rows: int | None, gamma: float | None, count: int, target: float) -> Job:
    def peer(library: Any, gamma: float) -> Any:
        return library.KernelPCA(n_components=count, kernel="rbf", gamma=gamma, eigen_solver="arpack")

    return Job(
        name,
        "models",
        data,
        rows,
        peer,
        {"fit": target},
        "eigenvalues",
        model="pca",
        settings={"components": count},
        fixed_gamma=gamma,
    )


def on_features(
    name: str,
    data: str,
    rows: int | None,
    model: str,
    target: float,
    count: int,
    last: Callable[[], Any],
    **settings: Any,
) -> Job:
    """Against scikit-learn's nearest pipeline: `count` Nystroem features, then a linear model."""

    def peer(library: Any, gamma: float) -> Any:
        return make_pipeline(library.Nystroem(gamma=gamma, n_components=count, random_state=0), last())

    def own(library: Any, gamma: float) -> Any:
        centers, epochs = settings.get("centers"), settings.get("epochs", 100)
        match model:
            case "ridge":
                return library.NystroemRidge(n_components=centers, gamma=gamma, random_state=0)
            case "logistic":
                return library.KernelLogisticRegression(gamma=gamma, C=settings.get("C", 1), n_centers=centers)
            case "pca":
                return library.KernelPCA(
                    settings["components"], kernel="rbf", gamma=gamma, n_centers=centers, random_state=0
                )
            case "perceptron":
                averaged = "averaged" in settings
                return library.KernelPerceptron(gamma=gamma, max_iter=epochs, average=averaged, n_centers=centers)
        return library.KernelKMeans(gamma=gamma, n_centers=centers, random_state=0)

    job = Job(name, "models", data, rows, peer, {"fit": target}, "no worse", model=model, settings=settings, own=own)
    return replace(job, is_alike="centers" in settings)


def gaussian_process(name: str, data: str, rows: int | None, target: float) -> Job:
    def peer(library: Any, gamma: float) -> Any:
        return library.GaussianProcessRegressor(gp.ConstantKernel() * gp.RBF((2 * gamma) ** -0.5) + gp.WhiteKernel(0.1))

    def densely(library: Any, gamma: float) -> Any:
        return make_pipeline(FunctionTransformer(csr_matrix.toarray), peer(library, gamma))

    # scikit-learn's takes no sparse rows.
    theirs, kernel = densely if "sparse" in data else peer, "1 * rbf(gamma={gamma})"
    return Job(name, "models", data, rows, theirs, {"fit": target}, "likelihood", model="gp", kernel=kernel, own=peer)


def own_test(kind: str, library: Any, gamma: float) -> Callable[[Data], float]:
    def statistic(data: Data) -> float:
        samples = (data.x, data.xt) if kind == "mmd" else np.hsplit(data.x, 2)
        test = getattr(library, f"{kind}_test")
        return test(*samples, kernel=f"rbf(gamma={gamma})", n_permutations=baselines.PERMUTATIONS).statistic

    return statistic


def model_rows() -> Iterator[Job]:
    yield ridge("ridge", "diamonds", 10000, 1 / 26, 1, 10)
    yield ridge("ridge-0.01", "diamonds", 10000, 1 / 26, 0.01, 3)
    yield pca("pca-letter", "letter", 10000, 1 / 16, 10, 8)
    yield pca("pca-fashion", "fashion", 5000, 0.01, 50, 4)
    yield replace(
        on_features("nystroem", "flights-signs", None, "ridge", 10, 2000, linear_model.Ridge, centers=2000),
        fixed_gamma=1 / 8,
    )
    yield on_features(
        "logistic",
        "spam",
        None,
        "logistic",
        2,
        3601,
        partial(linear_model.LogisticRegression, C=10, max_iter=1000),
        C=10,
    )
    yield on_features(
        "logistic-6",
        "satellite",
        None,
        "logistic",
        2,
        1000,
        partial(linear_model.LogisticRegression, C=10, max_iter=1000),
        C=10,
    )
    yield on_features("perceptron", "letter-2", None, "perceptron", 2, 1000, linear_model.Perceptron)
    yield gaussian_process("gp", "diamonds", 2000, 3)
    grid = {"gamma": [0.003, 0.01, 0.03, 0.1, 0.3], "C": [0.1, 1, 10, 100, 1000]}
    svc = svm("svc-search", "satellite", None, 0)
    yield replace(
        svc,
        group="models",
        kind="search",
        grid=grid,
        targets={"search": 10},
        check="folds",
        peers=BOTH[:1],
        settings={"ties": "first"},
    )
    grid = {"gamma": [0.01, 0.03, 0.1], "alpha": [10 ** (1 - step / 2) for step in range(10)]}
    yield replace(
        ridge("ridge-search", "diamonds", 3000, None, 1, 0),
        kind="search",
        grid=grid,
        targets={"search": 4},
        check="folds",
    )
    yield Job("tune", "models", "satellite", None, None, {"search": 10}, "winner", kind="tune")
    for kind, baseline in [("mmd", baselines.mmd), ("hsic", baselines.hsic)]:
        peer, own = (
            partial(lambda baseline, _, gamma: partial(baseline, gamma=gamma), baseline),
            partial(own_test, kind),
        )
        yield Job(kind, "models", "satellite", 2000, peer, {"test": 3}, "values", kind=kind, own=own, peers=("NumPy",))


def wide_cell(model: str, rows: int, data: str) -> Job | None:
    """The job for one model on generated data; `None` where no peer can take the size."""
    labelled, valued, is_large = f"{data} classes", f"{data} values", rows > 10000
    logistic = partial(linear_model.LogisticRegression, max_iter=1000)
    count, centers = min(rows, 1000), {"centers": 1000} if is_large else {}
    match model:
        case "svc" | "one-class" | "svr":
            own = {"svr": {"epsilon": 0.1}, "one-class": {"nu": 0.05}}.get(model, {})
            job = svm("", valued if "svr" in model else labelled, None, 2, model, "rbf", **own)
            # At this size LIBSVM takes many times as long as oneDAL, where that has the model.
            return replace(job, peers=job.peers[-1:]) if is_large else job
        case "ridge" if is_large:
            return on_features("", valued, None, model, 2, count, linear_model.Ridge, **centers)
        case "ridge":
            return ridge("", valued, None, None, 1, 2)
        case "pca" if is_large:
            job = on_features("", valued, None, model, 2, count, partial(PCA, 5), components=5, **centers)
            return replace(job, check="variance")
        case "pca":
            return pca("", valued, None, None, 5, 2)
        case "logistic":
            return on_features("", labelled, None, model, 2, count, logistic, **centers)
        case "perceptron":
            last = linear_model.Perceptron
            return on_features("", labelled, None, model, 2, count, last, averaged="true", epochs=10, **centers)
        case "kmeans":
            job = on_features("", labelled, None, model, 2, count, partial(KMeans, 8, n_init=4), **centers)
            return replace(job, check="none")
        case "gp" if rows <= 1000:
            return gaussian_process("", valued, None, 2)
    return None


def wide_rows() -> Iterator[Job]:
    """Each family where fixed costs rule, on narrow, wide and sparse rows, and on many rows."""
    shapes = [
        (100, 50, "dense"),
        (5000, 50, "dense"),
        (5000, 2000, "dense"),
        (5000, 2000, "sparse"),
        (100000, 50, "dense"),
    ]
    models = ["svc", "svr", "one-class", "ridge", "pca", "logistic", "perceptron", "kmeans", "gp"]
    for (rows, columns, storage), model in itertools.product(shapes, models):
        if job := wide_cell(model, rows, f"generated {rows} {columns} {storage}"):
            name = f"{model}-{rows}x{columns}-{storage}"
            targets = dict.fromkeys(("fit", "predict f64"), 2.0)
            yield replace(job, name=name, group="wide", targets=targets, patience=4, repeat_for=0.2)


JOBS = [
    *svm_rows(),
    *unseen_rows(),
    *wide_rows(),
    *model_rows(),
    *gram_rows(),
    *read_rows(),
    *kernel_rows(),
    *sweep_rows(),
]
