"""Which files of a folder are read, and as what."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import effectlens as el
from effectlens._io.tables import folder
from effectlens._io.tables.options import ReadOptions

ROWS = pd.DataFrame(
    {"x": [0.5, 1.5, 2.5, 3.5], "year": [2020, 2020, 2021, 2021], "g": ["a/b", "c", None, "c"]}
)


def partitions(path):
    frame = folder.read_folder(str(path), ReadOptions(), [])
    return [part.compute() for part in frame.to_delayed()]


def test_every_data_file_is_read_once_and_in_order(tmp_path):
    (tmp_path / "_temporary").mkdir()
    for place, name in enumerate(["part2.parquet", "part10.PARQUET", "part11", "_temporary/part3.parquet"]):
        ROWS.iloc[[place]].to_parquet(tmp_path / name)
    ROWS.iloc[:0].to_parquet(tmp_path / "empty.parquet")
    for name in ("._part2.parquet", "_SUCCESS", "notes.txt"):
        (tmp_path / name).write_text("no table")
    assert pd.concat(partitions(tmp_path))["x"].tolist() == [0.5, 1.5, 2.5]


def test_folder_names_become_numbers_or_levels(tmp_path):
    for name, x in (("year=2020/g=a%2Fb", 0), ("year=2021/g=__HIVE_DEFAULT_PARTITION__", 1)):
        (tmp_path / name).mkdir(parents=True)
        pd.DataFrame({"x": [x]}).to_parquet(tmp_path / name / "0.parquet")
    first, second = partitions(tmp_path)
    assert first.to_dict("list") == {"x": [0], "year": [2020], "g": ["a/b"]}
    assert second["year"].dtype.kind == "i"
    assert second["g"].isna().all()


def test_dasks_own_index_is_no_column(tmp_path):
    dd.from_pandas(ROWS, npartitions=1).to_parquet(tmp_path)
    assert list(partitions(tmp_path)[0]) == list(ROWS)


def test_a_large_file_is_cut_between_row_groups(tmp_path):
    flags = pd.DataFrame(np.zeros((1_000_000, 20), bool)).add_prefix("x")
    flags.to_parquet(tmp_path / "0.parquet", row_group_size=300_000)
    assert [len(part) for part in partitions(tmp_path)] == [600_000, 400_000]


def test_linked_folders_and_keys_with_an_underscore_are_read(tmp_path):
    for name in ("data/_n=1", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
        ROWS.to_parquet(tmp_path / name / "0.parquet")
    (tmp_path / "data/_n=2").symlink_to(tmp_path / "elsewhere")
    assert [part["_n"].tolist() for part in partitions(tmp_path / "data")] == [[1] * 4, [2] * 4]
    (tmp_path / "data/lost.parquet").symlink_to(tmp_path / "nowhere")
    with pytest.raises(el.InputError, match=r"lost\.parquet gives FileNotFoundError"):
        partitions(tmp_path / "data")


def test_a_lost_order_is_told(tmp_path):
    ROWS.astype({"year": pd.CategoricalDtype([2021, 2020], ordered=True)}).to_parquet(tmp_path / "0.parquet")
    folder.read_folder(str(tmp_path), ReadOptions(), notes := [])
    assert "levels of 'year' as ordered" in notes[0]


def test_folders_that_would_mislead_are_refused(tmp_path):
    ROWS.drop(columns="g").to_parquet(tmp_path / "0.parquet")
    ROWS.to_parquet(tmp_path / "1.parquet")
    with pytest.raises(el.InputError, match=r"1\.parquet has the column\(s\) 'g'"):
        partitions(tmp_path)
    (tmp_path / "1.parquet").write_bytes(ROWS.to_parquet()[:-20])
    with pytest.raises(el.InputError, match=r"1\.parquet gives"):
        partitions(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(el.InputError, match="deleted rows"):
        partitions(tmp_path)


@pytest.mark.parametrize(
    "levels", [[2, 10, 30], ["Q1", "Q2", "Q10"], ["March", "April", "May"], ["01", "02", "10"]], ids=str
)
@pytest.mark.parametrize("writing", [{"partition_cols": ["g"]}, {"use_dictionary": False}], ids=str)
def test_ordered_levels_that_the_files_lack_ascend_in_every_partition(tmp_path, levels, writing):
    written = ROWS.assign(g=pd.Categorical.from_codes([2, 0, 1, 2], levels, ordered=True))
    if "partition_cols" in writing:
        written.to_parquet(tmp_path, **writing)
    else:
        for number in (0, 2):
            written.iloc[number : number + 2].to_parquet(tmp_path / f"{number}.parquet", **writing)
    folder.read_folder(str(tmp_path), ReadOptions(), notes := [])
    read = pd.concat(partitions(tmp_path)).sort_values("x", ignore_index=True)
    assert (read["g"].tolist(), read["g"].cat.categories.tolist()) == (written["g"].tolist(), levels)
    assert read["g"].cat.ordered and "levels of 'g' as ordered" in notes[0]


@pytest.mark.parametrize(
    "key",
    [["01234", "98765"], ["1", "2"], [-1, 20], [0.5, 2.0], [False, True], pd.to_datetime(["2024-01-31"] * 2)],
    ids=str,
)
def test_a_key_comes_back_as_it_was_written(tmp_path, key):
    pd.DataFrame({"x": [0, 1], "key": key}).to_parquet(tmp_path, partition_cols=["key"])
    read = pd.concat(partitions(tmp_path)).sort_values("x")["key"].tolist()
    assert (read, type(read[0])) == (list(key), type(key[0]))


@pytest.mark.parametrize("code", ["01234", "+81", "12e3", "9007199254740993", "inf"])
def test_a_key_that_no_program_writes_for_a_number_is_a_label(tmp_path, code):
    for name in (code, "7"):
        (tmp_path / f"zip={name}").mkdir()
        ROWS.to_parquet(tmp_path / f"zip={name}/0.parquet")
    assert set(pd.concat(partitions(tmp_path))["zip"]) == {code, "7"}
