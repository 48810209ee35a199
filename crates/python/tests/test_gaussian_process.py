import mercer
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, ExpSineSquared, Matern, RationalQuadratic, WhiteKernel
from sklearn.gaussian_process.kernels import ConstantKernel as Constant

pytestmark = pytest.mark.filterwarnings("ignore:The optimal value found")

KERNELS = [
    None,
    2 * RBF(1.5) + WhiteKernel(0.2),
    WhiteKernel(0.1) + RBF([1, 2, 3, 4]) * Constant(3) + 0.5,
    Matern(2, nu=2.5) * Matern([1, 2, 3, 4], nu=0.5),
    RationalQuadratic(2, 0.7) + DotProduct(0.5) ** 2,
]


def assert_same_posterior(ours, expected, queries):
    assert ours.log_marginal_likelihood_value_ == pytest.approx(expected.log_marginal_likelihood_value_, abs=1e-8)
    for spread in ("return_std", "return_cov"):
        for found, wanted in zip(*(own.predict(queries, **{spread: True}) for own in (ours, expected)), strict=True):
            assert_allclose(found, wanted, atol=1e-8, strict=True)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("several", [False, True])
def test_fixed_parameters(kernel, several, X, y, queries):
    y, parameters = np.column_stack([y, 5 * y**2]) if several else y, {"alpha": 0.05, "optimizer": None}
    ours = mercer.GaussianProcessRegressor(kernel, normalize_y=several, **parameters).fit(X, y)
    expected = GaussianProcessRegressor(kernel, normalize_y=several, **parameters).fit(X, y)
    assert_same_posterior(ours, expected, queries)
    assert_allclose(ours.alpha_, expected.alpha_, atol=1e-8)
    assert_allclose(ours.sample_y(queries[:5], 3), expected.sample_y(queries[:5], 3), atol=1e-6)


def test_a_noise_level_for_each_row(X, y, queries, rng):
    parameters = {"alpha": rng.uniform(0.01, 1, len(X)), "optimizer": None, "normalize_y": True}
    models = [
        own(ExpSineSquared(2, 3), **parameters) for own in (mercer.GaussianProcessRegressor, GaussianProcessRegressor)
    ]
    assert_same_posterior(*(model.fit(X[:, :1], y) for model in models), queries[:, :1])


@pytest.mark.parametrize(
    "kernel",
    [
        *KERNELS[1:3],
        Constant(2, "fixed") * RBF(1) + WhiteKernel(0.1, "fixed"),
        Constant() * RBF(0.8, (0.1, 1)) + WhiteKernel(0.5, (0.2, 1)),
        RationalQuadratic(2, 0.7, alpha_bounds="fixed") + DotProduct(0.5) ** 2 + WhiteKernel(0.1),
    ],
    ids=str,
)
def test_fitted_parameters(kernel, X, y, queries):
    given = str(kernel)
    ours, expected = mercer.GaussianProcessRegressor(kernel).fit(X, y), GaussianProcessRegressor(kernel).fit(X, y)
    assert ours.log_marginal_likelihood_value_ == pytest.approx(expected.log_marginal_likelihood_value_, abs=1e-2)
    assert np.all(
        (kernel.bounds[:, 0] - 1e-9 <= ours.kernel_.theta) & (ours.kernel_.theta <= kernel.bounds[:, 1] + 1e-9)
    )
    assert_same_posterior(ours, GaussianProcessRegressor(ours.kernel_, optimizer=None).fit(X, y), queries)
    assert str(kernel) == given


def test_an_expression_with_fitted_noise(X, y):
    ours = mercer.GaussianProcessRegressor("1 * rbf", alpha=0.1, fit_noise=True).fit(X, y)
    expected = GaussianProcessRegressor(Constant() * RBF() + WhiteKernel(0.1)).fit(X, y)
    assert ours.noise_ == pytest.approx(expected.kernel_.k2.noise_level, rel=1e-2)


def test_a_length_scale_travels_far_from_its_start(X, y):
    kernel = Constant(1, "fixed") * RBF() + WhiteKernel(0.1, "fixed")
    ours, near = (mercer.GaussianProcessRegressor(kernel.clone_with_theta(np.log([start]))) for start in (2000, 1))
    assert ours.fit(X, y).kernel_.theta == pytest.approx(near.fit(X, y).kernel_.theta, abs=1e-2)


def test_the_default_kernel_on_noisy_targets(X):
    X, y = X[:, :2], X[:, 0] + X[:, 3]
    ours, expected = mercer.GaussianProcessRegressor().fit(X, y), GaussianProcessRegressor().fit(X, y)
    assert ours.log_marginal_likelihood_value_ >= expected.log_marginal_likelihood_value_ - 0.01


def test_restarts_leave_a_poor_start(X, y):
    kernel = Constant(1, "fixed") * RBF(1e-3, (1e-3, 100)) + WhiteKernel(0.1, "fixed")
    once, again = (mercer.GaussianProcessRegressor(kernel, n_restarts_optimizer=n, random_state=0) for n in (0, 4))
    assert again.fit(X, y).log_marginal_likelihood_value_ > once.fit(X, y).log_marginal_likelihood_value_ + 10


def test_a_kernel_without_a_counterpart_is_refused(X, y):
    with pytest.raises(ValueError, match="no counterpart of `WhiteKernel"):
        mercer.GaussianProcessRegressor(RBF() * WhiteKernel()).fit(X, y)
