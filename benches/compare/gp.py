"""Gaussian processes against GPy, GPyTorch and scikit-learn: `gp.py exact`, `gp.py sparse` or `gp.py optima`.

It needs Mercer's Python package. A peer that is not installed is left out.
"""

import argparse
import importlib.util
import time
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import mercer
import numpy as np
from datasets import Data, load
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as gp

CENTERS = 300

#: The log likelihood or its bound, and a function from rows to means and deviations of new observations.
Fitted: TypeAlias = tuple[float, Callable[[np.ndarray], Any]]


def friedman(rows: int) -> Data:
    """Friedman's first function: five columns that matter and four that do not."""
    x, y = make_friedman1(rows + 5000, 9, noise=1, random_state=0)
    x, y = (x - x.mean(0)) / x.std(0), (y - y.mean()) / y.std()
    return Data(x[:rows], y[:rows], x[rows:], y[rows:])


def by_estimator(estimator: Any, data: Data, **more: Any) -> Fitted:
    kernel = gp.ConstantKernel() * gp.RBF(np.ones(data.x.shape[1])) + gp.WhiteKernel()
    model = estimator(kernel, **more).fit(data.x, data.y)
    return model.log_marginal_likelihood_value_, lambda rows: model.predict(rows, return_std=True)


def by_mercer(data: Data, is_sparse: bool) -> Fitted:
    return by_estimator(mercer.GaussianProcessRegressor, data, n_centers=CENTERS if is_sparse else None)


def by_sklearn(data: Data, _: bool) -> Fitted:
    return by_estimator(GaussianProcessRegressor, data)


def by_gpy(data: Data, is_sparse: bool) -> Fitted:
    library = importlib.import_module("GPy")
    given = data.x, data.y[:, None], library.kern.RBF(data.x.shape[1], ARD=True)
    if is_sparse:
        model = library.models.SparseGPRegression(*given, Z=data.x[:CENTERS].copy())
        # Its default of 1,000 iterations takes many minutes.
        model.optimize(max_iters=100)
    else:
        model = library.models.GPRegression(*given)
        model.optimize()

    def predict(rows: np.ndarray) -> Any:
        means, variances = model.predict(rows)
        return means[:, 0], np.sqrt(variances[:, 0])

    return float(np.sum(model.log_likelihood())), predict


def by_gpytorch(data: Data, _: bool) -> Fitted:
    """A stochastic variational GP: 20 epochs of Adam on batches of 1,024, in single precision."""
    torch, library = importlib.import_module("torch"), importlib.import_module("gpytorch")
    torch.manual_seed(0)
    x, y = (torch.tensor(own, dtype=torch.float32) for own in (data.x, data.y))

    class Model(library.models.ApproximateGP):  # type: ignore[name-defined, misc]
        def __init__(self) -> None:
            posterior = library.variational.CholeskyVariationalDistribution(CENTERS)
            super().__init__(library.variational.VariationalStrategy(self, x[:CENTERS].clone(), posterior))
            self.kernel = library.kernels.ScaleKernel(library.kernels.RBFKernel(ard_num_dims=x.shape[1]))
            self.kernel.base_kernel.lengthscale = x.shape[1] ** 0.5

        def forward(self, rows: Any) -> Any:
            return library.distributions.MultivariateNormal(torch.zeros(len(rows)), self.kernel(rows))

    model, noise = Model(), library.likelihoods.GaussianLikelihood()
    bound = library.mlls.VariationalELBO(noise, model, len(y))
    optimizer = torch.optim.Adam([*model.parameters(), *noise.parameters()], lr=0.02)
    for batch in (batch for _ in range(20) for batch in torch.randperm(len(y)).split(1024)):
        optimizer.zero_grad()
        (-bound(model(x[batch]), y[batch])).backward()
        optimizer.step()

    def predict(rows: np.ndarray) -> Any:
        with torch.no_grad():
            found = noise(model.eval()(torch.tensor(rows, dtype=torch.float32)))
            return found.mean.numpy(), found.stddev.numpy()

    return np.nan, predict


CONTENDERS = {"mercer": by_mercer, "sklearn": by_sklearn, "GPy": by_gpy, "gpytorch": by_gpytorch}
TABLES: dict[str, dict[str, Callable[[], Data]]] = {
    "exact": {"diamonds": lambda: load("diamonds").first(700), "friedman": lambda: friedman(1000)},
    "sparse": {"diamonds": lambda: load("diamonds"), "friedman": lambda: friedman(20_000)},
}


def compare(data: Data, names: list[str], is_sparse: bool) -> None:
    for name in names:
        if name == ("sklearn" if is_sparse else "gpytorch") or not importlib.util.find_spec(name):
            continue
        importlib.import_module(name)
        start = time.perf_counter()
        likelihood, predict = CONTENDERS[name](data, is_sparse)
        seconds, (means, deviations) = time.perf_counter() - start, predict(data.xt)
        error, coverage = np.sqrt(np.mean((means - data.yt) ** 2)), np.mean(abs(means - data.yt) < 1.96 * deviations)
        figures = f"{seconds:8.3f} s  likelihood {likelihood:10.3f}  test rmse {error:.4f}  coverage {coverage:.3f}"
        print(f"{data.x.shape!s:<12} {name:<9} {figures}", flush=True)


def random_problem(rng: np.random.Generator) -> tuple[gp.Kernel, np.ndarray, np.ndarray]:
    """A few sines of random frequency in one to three columns, under noise from slight to heavy."""
    rows, width = int(np.exp(rng.uniform(np.log(20), np.log(600)))), rng.choice([1, 1, 2, 3])
    x = rng.random((rows, width))
    cycles = np.exp(rng.uniform(np.log(0.3), np.log(rows ** (1 / width) / 3)))
    waves = [
        np.sin(2 * np.pi * (x @ rng.normal(size=width) * cycles + rng.random())) for _ in range(rng.integers(1, 4))
    ]
    y = (np.sum(waves, axis=0) + 10 ** rng.uniform(-2.5, 0.2) * rng.normal(size=rows)) * 10 ** rng.uniform(-1, 1)
    shapes = [gp.RBF(), gp.Matern(nu=2.5), gp.RBF(np.ones(width)), gp.RationalQuadratic()]
    shapes += [gp.ExpSineSquared()] if width == 1 else []
    return gp.ConstantKernel() * shapes[rng.integers(len(shapes))] + gp.WhiteKernel(), x * 10 ** rng.uniform(-1, 2), y


def optima(count: int, seed: int) -> None:
    """How often Mercer's likelihood is at least scikit-learn's, from the same start."""
    rng, leads = np.random.default_rng(seed), []
    for _ in range(count):
        kernel, x, y = random_problem(rng)
        fits = [own(kernel).fit(x, y) for own in (mercer.GaussianProcessRegressor, GaussianProcessRegressor)]
        leads.append(fits[0].log_marginal_likelihood_value_ - fits[1].log_marginal_likelihood_value_)
        if leads[-1] < -1e-3:
            print(f"{x.shape}: {leads[-1]:.3f} with {fits[0].kernel_}, against {fits[1].kernel_}")
    as_high, higher = sum(lead >= -1e-3 for lead in leads), sum(lead > 1 for lead in leads)
    print(f"of {count} problems, {as_high} are at least as likely to within 0.001, and {higher} likelier by over 1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=[*TABLES, "optima"])
    parser.add_argument("--tables", nargs="+", default=list(TABLES["exact"]))
    parser.add_argument("--contenders", nargs="+", default=list(CONTENDERS))
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.job == "optima":
        return optima(200, given.seed)
    for table in given.tables:
        compare(TABLES[given.job][table](), given.contenders, given.job == "sparse")


if __name__ == "__main__":
    main()
