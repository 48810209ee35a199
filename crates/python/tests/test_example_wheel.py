"""The example crate's wheel adds its kernels to the installed package."""

import os
import subprocess
import sys
import zipfile

import mercer
import pytest

USE = """
import pickle
import numpy as np
import mercer

assert mercer.kernels.acme.cauchy(scale=5)([[0, 0]], [[3, 4]]) == 0.5
X = np.random.default_rng(0).normal(size=(50, 2))
ours = mercer.KernelRidge(kernel="acme.gaussian(scale=2)").fit(X, X[:, 0])
built_in = mercer.KernelRidge(kernel="rbf", gamma=0.25).fit(X, X[:, 0])
assert np.allclose(pickle.loads(pickle.dumps(ours)).predict(X), built_in.predict(X))
ours.save("model")
"""


def test_its_kernels_work_only_where_it_is_installed(root, tmp_path):
    manifest = root / "examples/custom-kernel-python/Cargo.toml"
    subprocess.run(
        [sys.executable, "-m", "maturin", "build", "--manifest-path", manifest, "--out", tmp_path], check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("acme_mercer-*abi3*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    paths = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, env={**os.environ, "PYTHONPATH": paths}, check=True)
    with pytest.raises(ValueError, match="unknown kernel `acme.gaussian`"):
        mercer.load(tmp_path / "model")
