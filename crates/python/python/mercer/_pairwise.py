"""Kernel matrices."""

from typing import Any

import sklearn.metrics.pairwise
from numpy.typing import NDArray

from . import _inputs, _native
from . import _kernel_choice as choice
from ._config import using_jobs
from .kernels import Kernel


def pairwise_kernels(
    X: Any,
    Y: Any = None,
    metric: choice.KernelLike = "linear",
    *,
    filter_params: bool = False,
    n_jobs: int | None = None,
    **kwds: Any,
) -> NDArray[Any]:
    """The kernel value of each row of `X` with each row of `Y`, or with `X` itself.

    `metric` is a name, an expression, a kernel object, a function of two rows or "precomputed", and
    `kwds` are its parameters. With `filter_params`, those that it does not take are dropped. The
    result is in float32 if all input is dense float32. `n_jobs` sets the threads.
    """
    if choice.is_callable(metric) or choice.is_precomputed(metric):
        if kwds and not filter_params and choice.is_precomputed(metric):
            raise TypeError(f"a precomputed matrix takes no parameters, not {sorted(kwds)}")
        return sklearn.metrics.pairwise.pairwise_kernels(X, Y, metric, n_jobs=n_jobs, **kwds)
    if isinstance(metric, str) and choice.is_name(metric):
        taken = set(choice.NAMES[metric])
        if not filter_params and not taken.issuperset(kwds):
            raise TypeError(f"`{metric}` takes {sorted(taken)}, not {sorted(set(kwds) - taken)}")
        X, Y = _inputs.numbers(X), None if Y is None or Y is X else _inputs.numbers(Y, "Y")
    elif filter_params:
        taken = set(choice.bare_names(metric))
        kwds = {name: value for name, value in kwds.items() if name in taken and value is not None}
    with using_jobs(n_jobs):
        return Kernel(choice.native_kernel(metric, kwds, X if Y is None else Y, _native.Problem(None)))(X, Y)
