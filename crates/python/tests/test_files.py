"""Models move between Python and the program."""

import io
import pickle

import mercer
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def table(printed):
    return pd.read_csv(io.StringIO(printed))


def test_the_program_reads_a_frames_columns_by_name(program, tmp_path, X, labels):
    frame = pd.DataFrame(X, columns=["a", "b", "c", "d"])
    model = mercer.SVC(probability=True).fit(frame, pd.Series(labels, name="level"))
    model.save(tmp_path / "model")
    frame.assign(level=labels).iloc[:, ::-1].to_csv(tmp_path / "rows.csv", index=False)
    assert_array_equal(
        table(program("predict", tmp_path / "model", tmp_path / "rows.csv"))["prediction"], model.predict(frame)
    )
    assert "accuracy" in program("evaluate", tmp_path / "model", tmp_path / "rows.csv")
    assert_array_equal(mercer.load(tmp_path / "model").predict_proba(frame.iloc[:, ::-1]), model.predict_proba(frame))


def test_the_program_reads_bare_rows(program, tmp_path, X, y):
    model = mercer.GaussianProcessRegressor("rbf", alpha=0.1, normalize_y=True).fit(X, 10 * y)
    model.save(tmp_path / "model")
    np.save(tmp_path / "rows.npy", X + 1)
    printed = table(program("predict", tmp_path / "model", tmp_path / "rows.npy", "--std"))
    assert_allclose(printed.T, model.predict(X + 1, return_std=True), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:.*missing")
@pytest.mark.parametrize("target", ["species", "body_mass_g"])
def test_python_reads_a_model_of_a_table(target, program, root, tmp_path):
    data = root / "examples/data/penguins.csv"
    program("train", data, "--target", target, "-o", tmp_path / "model")
    expected = table(program("predict", tmp_path / "model", data))["prediction"].tolist()
    model, frame = pickle.loads(pickle.dumps(mercer.load(tmp_path / "model"))), pd.read_csv(data)
    assert model.predict(frame.iloc[:, ::-1]).tolist() == (expected if target == "species" else pytest.approx(expected))
    assert len(model.predict(frame.iloc[:2].where(np.zeros((2, frame.shape[1]), bool)))) == 2
    with pytest.raises(ValueError, match="island"):
        model.predict(frame.drop(columns="island"))


@pytest.mark.parametrize("classes", [[3, 20, -1], [0.0, 1.0, 2.0], ["007", "7", "8"], [False, True, True]], ids=str)
def test_labels_keep_their_type(classes, tmp_path, X):
    model = mercer.SVC().fit(X, np.resize(classes, len(X)))
    model.save(tmp_path / "model")
    loaded = mercer.load(tmp_path / "model")
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))


def test_what_is_no_model_file(tmp_path, X, y):
    with pytest.raises(ValueError, match="callable"):
        mercer.SVR(kernel=lambda a, b: a @ b.T).fit(X, y).save(tmp_path / "model")
    with pytest.raises(FileNotFoundError, match="model"):
        mercer.load(tmp_path / "model")
    (tmp_path / "model").write_text("text")
    with pytest.raises(ValueError, match="not a Mercer model"):
        mercer.load(tmp_path / "model")


def test_a_frame_and_its_file_get_the_same_predictions(program, tmp_path):
    rng = np.random.default_rng(0)
    levels = {"veneer": ["None", "brick", "", "none"], "region": ["NA", "EU"], "rooms": ["01", "02"]}
    frame = pd.DataFrame({name: rng.choice(cells, 200) for name, cells in levels.items()})
    frame = frame.assign(pool=rng.choice(["TRUE", "FALSE", ""], 200), day="2024-01-31", y=rng.normal(size=200))
    frame.to_csv(tmp_path / "rows.csv", index=False)
    program("train", tmp_path / "rows.csv", "--target", "y", "--categorical", "rooms", "-o", tmp_path / "model")
    expected = table(program("predict", tmp_path / "model", tmp_path / "rows.csv"))["prediction"]
    frame = pd.read_csv(tmp_path / "rows.csv", parse_dates=["day"])
    assert_allclose(mercer.load(tmp_path / "model").predict(frame), expected, atol=1e-9)


def test_numbers_are_never_printed_and_parsed(program, tmp_path):
    (tmp_path / "rows.csv").write_text("x;c;y\n0,5;a;1\n1,5;b;2\n2,5;a;4\n")
    (tmp_path / "new.csv").write_text("x;c\n1,001;a\n")
    program("train", tmp_path / "rows.csv", "--target", "y", "--model", "ridge", "-o", tmp_path / "model")
    expected = table(program("predict", tmp_path / "model", tmp_path / "new.csv"))["prediction"]
    for dtype in (float, object):
        frame = pd.DataFrame({"x": pd.Series([1.001], dtype=dtype), "c": ["a"]})
        assert_allclose(mercer.load(tmp_path / "model").predict(frame), expected)
