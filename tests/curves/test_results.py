"""Results are frozen, display, and survive a file."""

import copy
import dataclasses
import datetime
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from datasets import product, unit_square

import effectlens as el


@pytest.fixture(scope="module")
def result():
    k = np.arange(200)
    X = unit_square().assign(
        day=pd.date_range("2024-01-01", periods=200),
        wait=pd.to_timedelta(k, unit="h"),
        band=pd.cut(k, 3),
        opened=pd.Categorical([datetime.date(2024, 1, 1), datetime.date(2025, 1, 1)] * 100),
        holes=np.where(k % 4, k, np.nan),
        flag=k % 2 == 0,
        **{"=収率<b>": ["-1", "=1+1", "日本", None] * 50, "id": k.astype(str)},
    )
    return el.effects(
        product, X, methods=["pd", "ice", "ale", "marginal"], by="flag", grid_resolution=5, ice_rows=3
    )


def test_a_saved_result_opens_whole(result, tmp_path):
    result.save(tmp_path / "r.json")
    loaded = el.load(tmp_path / "r.json")
    assert loaded == result
    assert loaded.notes[0].in_language("ja") == result.notes[0].in_language("ja") != result.notes[0]
    pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame())
    assert json.loads((tmp_path / "r.json").read_text())["schema_version"] == 1


def test_results_pickle_and_copy(result):
    assert pickle.loads(pickle.dumps(result)) == copy.deepcopy(result) == result


def test_results_are_frozen(result):
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.rows_used = 1
    with pytest.raises(ValueError, match="read-only"):
        result.curves[0].estimate[0] = 1


def test_the_frame_has_the_same_columns_whatever_was_computed(result):
    plain = el.effects(product, unit_square(), "x", methods="pd")
    assert list(plain.to_frame()) == list(result.to_frame())
    assert plain.to_frame()["estimate"].tolist() == plain.curves[0].estimate.tolist()
    holes = result.to_frame().query("feature == 'holes' and method == 'pd' and group == True")
    assert holes["x"].isna().tolist() == [False] * 5 + [True]


def test_display_keeps_names_as_text(result):
    assert "=収率<b>" in repr(result)
    assert "=収率&lt;b&gt;" in result._repr_html_()
    assert "Skipped id" in repr(result)
    assert "estimate" in repr(result.curves[0])


def test_csv_cells_never_run_as_formulas(result, tmp_path):
    result.save(tmp_path / "r.csv")
    text = (tmp_path / "r.csv").read_text(encoding="utf-8")
    assert "'=収率" in text
    assert ",'=1+1," in text
    assert ",-1," in text


def test_a_failed_save_leaves_the_old_file(result, tmp_path, monkeypatch):
    path = tmp_path / "r.json"
    path.write_text("old")

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(el.InputError, match="No space left"):
        result.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("r.json", "old")]


@pytest.mark.parametrize(("name", "cause"), [("r.txt", "format"), ("absent/r.json", "does not exist")])
def test_a_bad_path_names_its_cause(result, tmp_path, name, cause):
    with pytest.raises(el.InputError, match=cause):
        result.save(tmp_path / name)


def test_progress_goes_to_stderr_and_quick_work_is_silent(capsys):
    el.effects(product, unit_square())
    assert tuple(capsys.readouterr()) == ("", "")
    el.effects(product, unit_square(), progress=True)
    out, err = capsys.readouterr()
    assert (out, "Computing curves" in err) == ("", True)
