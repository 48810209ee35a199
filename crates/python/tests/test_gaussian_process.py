import pickle

import mercer
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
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


def test_a_poor_start_does_not_matter(X, y):
    kernel = Constant(1, "fixed") * RBF(1e-3, (1e-3, 100)) + WhiteKernel(0.1, "fixed")
    ours, again = mercer.GaussianProcessRegressor(kernel), GaussianProcessRegressor(kernel, n_restarts_optimizer=9)
    expected = again.set_params(random_state=0).fit(X, y).log_marginal_likelihood_value_
    assert ours.fit(X, y).log_marginal_likelihood_value_ == pytest.approx(expected, abs=1e-4)


def test_a_period_is_no_worse_than_scikit_learns():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.uniform(0, 12, (40, 1))
        y, kernel = np.sin(X[:, 0]) + 0.3 * rng.normal(size=40), 1 * ExpSineSquared(1, 5) + WhiteKernel(0.1)
        ours, theirs = (own(kernel).fit(X, y) for own in (mercer.GaussianProcessRegressor, GaussianProcessRegressor))
        assert ours.log_marginal_likelihood_value_ > theirs.log_marginal_likelihood_value_ - 1e-4


def test_noise_is_found_from_the_default_alpha_and_error_bars_include_it():
    X, y = make_friedman1(2500, 5, noise=1, random_state=0)
    model = mercer.GaussianProcessRegressor("1 * rbf", fit_noise=True, normalize_y=True).fit(X[:500], y[:500])
    mean, deviation = model.predict(X[500:], return_std=True)
    assert np.mean(abs(mean - y[500:]) < 1.96 * deviation) == pytest.approx(0.95, abs=0.025)
    latent = model.predict(X[500:], return_std=True, latent=True)[1]
    assert_allclose(deviation**2 - latent**2, model.noise_ * y[:500].var())
    assert model.noise_ == pytest.approx(0.04, abs=0.01)


def test_levels_of_zero_and_levels_beside_a_white_kernel(X, y, queries, rng):
    alpha = rng.uniform(0, 0.2, len(X)) * (np.arange(len(X)) > 2)
    classes, kernel = (mercer.GaussianProcessRegressor, GaussianProcessRegressor), Matern(2) + WhiteKernel(0.1)
    for own in (kernel, kernel.k1):
        assert_same_posterior(*(kind(own, alpha=alpha, optimizer=None).fit(X, y) for kind in classes), queries)
    with pytest.raises(ValueError, match="3 levels for"):
        mercer.GaussianProcessRegressor(alpha=np.ones(3)).fit(X, y)


#: Mercer has no counterpart of these, so it calls them.
CALLED = [
    Matern(2, nu=0.9) + WhiteKernel(0.1),
    RBF(2) * (WhiteKernel(0.1) + 1),
    ExpSineSquared(2, 90, periodicity_bounds="fixed") ** 1.5 + WhiteKernel(0.1),
]


@pytest.mark.parametrize("kernel", [*KERNELS[1:], *CALLED], ids=str)
def test_the_likelihood_and_its_gradient(kernel, X, y, labels, queries):
    pairs = [(mercer.GaussianProcessRegressor, GaussianProcessRegressor, y, {"alpha": 0.05})]
    pairs += [(mercer.GaussianProcessClassifier, GaussianProcessClassifier, y > 0, {})]
    for *classes, target, settings in pairs:
        ours, expected = (own(kernel, optimizer=None, **settings).fit(X, target) for own in classes)
        found, wanted = (own.log_marginal_likelihood(kernel.theta + 0.1, True) for own in (ours, expected))
        assert found[0] == pytest.approx(wanted[0], abs=1e-6)
        assert_allclose(found[1], wanted[1], atol=1e-4, rtol=1e-4)
        if settings:
            assert_same_posterior(ours, expected, queries)
            assert_allclose(ours.L_, expected.L_, atol=1e-9)
        else:
            assert_allclose(
                ours.latent_mean_and_variance(queries), expected.latent_mean_and_variance(queries), atol=1e-4
            )
            assert_allclose(ours.predict_proba(queries), expected.predict_proba(queries), atol=1e-3)


def test_a_called_kernel_is_fitted_and_pickled(X, y, queries):
    ours, expected = (own(CALLED[0]).fit(X, y) for own in (mercer.GaussianProcessRegressor, GaussianProcessRegressor))
    assert_allclose(ours.kernel_.theta, expected.kernel_.theta, atol=1e-3)
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict(queries, True), ours.predict(queries, True))


@pytest.mark.parametrize("spread", ["return_std", "return_cov"])
def test_precomputed_and_callable_kernels_have_error_bars(spread, X, y, queries):
    kernel = mercer.kernels.Kernel("rbf(0.3) + linear")

    def predict(given, rows, asked, **more):
        model = mercer.GaussianProcessRegressor(given, alpha=0.1, optimizer=None).fit(rows, y)
        return model.predict(asked, **{spread: True}, **more)[1]

    expected, prior = predict(kernel, X, queries), kernel(queries)
    assert_allclose(predict(lambda a, b: kernel(a, b), X, queries), expected, atol=1e-9)
    prior = prior if spread == "return_cov" else np.diagonal(prior)
    assert_allclose(predict("precomputed", kernel(X), kernel(queries, X), prior=prior), expected, atol=1e-9)
    with pytest.raises(ValueError, match="`prior`"):
        predict("precomputed", kernel(X), kernel(queries, X))


@pytest.mark.parametrize("kernel", [None, "1 * length_scales(rbf)", Constant() * RBF([1] * 5) + WhiteKernel()], ids=str)
def test_a_sparse_model_learns_its_noise_and_is_saved(kernel, tmp_path):
    X, y = make_friedman1(5000, 5, noise=1, random_state=0)
    model = mercer.GaussianProcessRegressor(kernel, n_centers=80, normalize_y=True).fit(X[:3000], y[:3000])
    mean, deviation = model.predict(X[3000:], return_std=True)
    assert np.std(mean - y[3000:]) < 1.1 and model.centers_.shape == (80, 5)
    assert np.mean(abs(mean - y[3000:]) < 1.96 * deviation) == pytest.approx(0.95, abs=0.02)
    if not isinstance(kernel, str):
        assert model.log_marginal_likelihood(model.kernel_.theta) == pytest.approx(model.log_marginal_likelihood())
    model.save(tmp_path / "model")
    assert_allclose(mercer.load(tmp_path / "model").predict(X[3000:]), mean)


@pytest.mark.parametrize("kernel", [None, Constant() * RBF()], ids=str)
def test_several_classes(kernel, X, labels, queries):
    ours, expected = (
        own(kernel).fit(X, labels) for own in (mercer.GaussianProcessClassifier, GaussianProcessClassifier)
    )
    assert ours.log_marginal_likelihood_value_ == pytest.approx(expected.log_marginal_likelihood_value_, abs=1e-4)
    assert_allclose(ours.predict_proba(queries), expected.predict_proba(queries), atol=2e-3)
    assert_allclose(ours.kernel_.theta, expected.kernel_.theta, atol=0.01)


def test_a_classifier_with_an_expression_is_saved(X, labels, queries, tmp_path):
    model = mercer.GaussianProcessClassifier("1 * rbf").fit(X, labels)
    model.save(tmp_path / "model")
    assert_allclose(mercer.load(tmp_path / "model").predict_proba(queries), model.predict_proba(queries))
    assert all(model.predict(queries) == model.classes_[model.predict_proba(queries).argmax(axis=1)])
