"""Fast kernel methods with scikit-learn's interface."""

# The native half must be chosen before any module imports it.
from . import _plugin  # noqa: F401

# isort: split
from . import kernels
from ._approximation import Nystroem, PolynomialCountSketch, RBFSampler
from ._classifiers import KernelLogisticRegression, KernelPerceptron
from ._config import config_context, get_config, set_config
from ._files import SavedModel, load
from ._gaussian_classifier import GaussianProcessClassifier
from ._gaussian_process import GaussianProcessRegressor
from ._hypothesis import PermutationResult, hsic_test, mmd_test
from ._kmeans import KernelKMeans
from ._native import VERSION as __version__
from ._nystroem_ridge import NystroemRidge
from ._pairwise import pairwise_kernels
from ._pca import KernelPCA
from ._ridge import KernelRidge, KernelRidgeCV
from ._search import KernelSearchCV
from ._svc import SVC, NuSVC
from ._svr import SVR, NuSVR, OneClassSVM

__all__ = [
    "SVC",
    "SVR",
    "GaussianProcessClassifier",
    "GaussianProcessRegressor",
    "KernelKMeans",
    "KernelLogisticRegression",
    "KernelPCA",
    "KernelPerceptron",
    "KernelRidge",
    "KernelRidgeCV",
    "KernelSearchCV",
    "NuSVC",
    "NuSVR",
    "Nystroem",
    "NystroemRidge",
    "OneClassSVM",
    "PermutationResult",
    "PolynomialCountSketch",
    "RBFSampler",
    "SavedModel",
    "__version__",
    "config_context",
    "get_config",
    "hsic_test",
    "kernels",
    "load",
    "mmd_test",
    "pairwise_kernels",
    "set_config",
]
