"""The scikit-learn API."""

import re

import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from motewatch.estimators import MoteClassifier
from support import ROOT, motewatch

X, Y = load_iris(return_X_y=True)


def test_scikit_learns_own_checks():
    results = check_estimator(MoteClassifier("sae", effort=0.15, hidden=(8,)), on_fail=None, on_skip=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    # Weights act on the loss. They do not shape the input curves, as repeating a row does.
    assert failed == {"check_sample_weight_equivalence_on_dense_data"}


def test_in_a_pipeline_and_a_search():
    pipeline = make_pipeline(PCA(3), MoteClassifier(effort=0.15))
    assert cross_val_score(pipeline, X, Y, cv=2).mean() > 0.85
    search = GridSearchCV(pipeline, {"moteclassifier__effort": [0.001, 0.15]}, cv=2, scoring="neg_log_loss")
    assert search.fit(X, Y).score(X, Y) > -0.3


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("model", ["mlp", "rules"])
def test_a_frame_with_text_saves_a_file_that_predict_agrees_with(tmp_path, frame, model):
    cells = {"colour": [["red", "blue", None][kind] for kind in Y], "length": X[:, 1]}
    classifier = MoteClassifier(model, effort=0.15, normal=0).fit(frame(cells), Y)
    predicted = classifier.predict(frame(dict(reversed(cells.items()))))
    assert (predicted == Y).mean() > 0.9
    classifier.save(tmp_path / "model")
    assert (
        MoteClassifier.load(tmp_path / "model").predict(frame(cells))[predicted >= 0]
        == predicted[predicted >= 0].astype(str)
    ).all()
    pl.DataFrame(cells).write_csv(tmp_path / "data.csv")
    written = pl.read_csv(
        motewatch("predict", "model", "data.csv", cwd=tmp_path).stdout.encode(), infer_schema=False
    )
    assert written["prediction"].replace("unknown", "-1").cast(int).to_list() == predicted.tolist()


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-api.md").read_text("utf-8"), re.S):
        exec(example, names)
    assert names["study"].metrics.accuracy > 0.9
    assert len(names["scores"]) == len(names["frame"])
