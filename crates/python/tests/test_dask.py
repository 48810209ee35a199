"""Dask, on a cluster of two processes that these tests start on the loopback interface."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import mercer
import mercer.dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

SETTINGS = {"n_components": 25, "alpha": 0.1, "gamma": "scale", "random_state": 4}


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    # Even without a dashboard the scheduler serves a few pages, by default on a fixed port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def assert_same_model(X, y, spread_X, spread_y, weights=None):
    expected = mercer.NystroemRidge(**SETTINGS).fit(X, y, weights)
    model = mercer.dask.NystroemRidge(**SETTINGS).fit(spread_X, spread_y, weights)
    assert_array_equal(model.components_, expected.components_)
    assert_allclose(model.predict(spread_X).compute(), expected.predict(X), atol=1e-8)
    return model


def test_arrays_in_unequal_chunks(X, y):
    Y = np.column_stack([y, y**2])
    assert_same_model(X, Y, da.from_array(X, chunks=((0, 50, 1, 69), 3)), da.from_array(Y, chunks=(17, 1)))


def test_a_block_without_weight(X, y, rng):
    weights = np.r_[np.zeros(40), rng.uniform(1, 3, 80)]
    assert_same_model(X, y, da.from_array(X, chunks=(30, 4)), y, weights)


def test_a_filtered_frame(X, y):
    frame = pd.DataFrame(X, columns=["a", "b", "c", "d"]).assign(y=y)
    spread = dd.from_pandas(frame, npartitions=5)
    frame, spread, names = frame[frame.a > -1], spread[spread.a > -1], ["a", "b", "c", "d"]
    model = assert_same_model(frame[names], frame.y, spread[names], spread.y)
    assert list(model.feature_names_in_) == names


@pytest.mark.parametrize("weights", [None, 2.5])
def test_columns_of_a_wide_parquet_table(weights, X, y, rng, tmp_path):
    # Dask joins more partitions the fewer columns are read, so the features and the target are cut differently.
    frame, names = (
        pd.DataFrame(np.c_[X, rng.normal(size=(len(X), 40))]).add_prefix("x").assign(y=y),
        ["x0", "x1", "x2", "x3"],
    )
    dd.from_pandas(frame, npartitions=12).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    for target in (table.y, table.y.values, y):
        assert_same_model(X, y, table[names].values, target, weights)
    assert_same_model(frame[names], y, table[names], table.y.values, weights)


def test_a_score_by_blocks(X, y, rng):
    frame = pd.DataFrame(X, columns=list("abcd"))
    targets = pd.DataFrame({"far": y + 1e8, "square": y**2})
    for target, weights in [(targets.far, None), (targets, np.r_[np.zeros(50), rng.uniform(1, 3, 70)])]:
        model = mercer.dask.NystroemRidge(**SETTINGS).fit(frame, target)
        spread = dd.from_pandas(frame, npartitions=5), dd.from_pandas(target, npartitions=3)
        assert model.score(*spread, weights) == pytest.approx(
            r2_score(target, model.predict(frame), sample_weight=weights)
        )


def test_a_worker_is_killed_midway(X, y, tmp_path, client):
    visits = tmp_path / "visits"

    def load(block, block_id):
        # A block is loaded once for its centers, and a second time for its sums.
        if block_id[0] == 7:
            with visits.open("a") as file:
                file.write(f"{os.getpid()}\n")
            if len(visits.read_text().split()) == 2:
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    spread = da.from_array(X, chunks=(12, 4)).map_blocks(load, meta=X[:0])
    model = mercer.dask.NystroemRidge(**SETTINGS).fit(spread, y)
    killed, successor = visits.read_text().split()[1:]
    assert killed != successor
    assert_allclose(model.predict(X), mercer.NystroemRidge(**SETTINGS).fit(X, y).predict(X), atol=1e-8)
    client.wait_for_workers(2)


def test_only_the_centers_reach_the_client(X, y, client, monkeypatch):
    received, get = [], client.gather
    monkeypatch.setattr(client, "gather", lambda *a, **k: received.append(get(*a, **k)) or received[-1])
    mercer.dask.NystroemRidge(**SETTINGS).fit(da.from_array(X, chunks=(20, 4)), y)

    def rows(value):
        if isinstance(value, list | tuple):
            return sum(map(rows, value))
        return len(value) if np.ndim(value) else 0

    assert rows(received) == SETTINGS["n_components"]


def test_a_bad_row_names_its_block(X, y):
    X[65, 2] = np.inf
    with pytest.raises(ValueError, match="in block 2: row 5, column 2 is inf"):
        mercer.dask.NystroemRidge(3, random_state=0).fit(da.from_array(X, chunks=(30, 4)), y)


@pytest.mark.parametrize("method", ["predict", "decision_function"])
def test_any_model_predicts_by_blocks(method, X, labels):
    model, spread = mercer.SVC().fit(X, labels), da.from_array(X, chunks=(50, 2))
    expected, lazy = getattr(model, method)(X), mercer.dask.predict(model, spread, method)
    model.fit(X, labels[::-1])
    assert_array_equal(lazy.compute(), expected, strict=True)


def test_a_search_runs_on_the_workers(X, labels, client):
    grid = {"C": [1, 10], "gamma": [0.03, 0.1, 0.3, 1]}
    with get_task_stream(client) as stream:
        search = mercer.dask.KernelSearchCV(mercer.SVC(), grid, cv=3).fit(X, labels)
    assert any("_walk" in str(task["key"]) for task in stream.data)
    expected = mercer.KernelSearchCV(mercer.SVC(), grid, cv=3).fit(X, labels)
    assert_array_equal(search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
