"""A damaged or hostile result file gets one clear error, and runs nothing."""

import hashlib
import json

import pytest
from datasets import product, unit_square
from hypothesis import given, settings
from hypothesis import strategies as st

import effectlens as el


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    X = unit_square(60).assign(level=["a", None, "b"] * 20)
    result, path = (
        el.diagnose(product, X, ["x", "level"], y=product(X)),
        tmp_path_factory.mktemp("r") / "r.json",
    )
    result.save(path)
    return result, path.read_bytes(), path


def signed(content):
    """A file whose checksum is right, whatever it holds."""
    compact = json.dumps(content, separators=(",", ":"), sort_keys=True)
    return json.dumps(
        {"schema_version": 1, "sha256": hashlib.sha256(compact.encode()).hexdigest(), "result": content}
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"schema_version": 1, "resu', "damaged"),
        ("[]", "not an effectlens result"),
        ('{"schema_version": 99}', "newer"),
        ('{"schema_version": 1}', "lacks 'result'"),
        ("[" * 100_000, "nested too deeply"),
        (signed({"type": "os.system", "command": "true"}), "unknown type"),
        (signed({"type": "array", "dtype": "V999999999", "shape": [1], "values": [0]}), "unknown array type"),
        (signed({"type": "array", "dtype": "<f8", "shape": [10**12], "values": [0]}), "damaged"),
        (signed([1, 2]), "holds no result"),
    ],
    ids=range(9),
)
def test_a_bad_file_names_its_cause(tmp_path, content, cause):
    (tmp_path / "r.json").write_text(content)
    with pytest.raises(el.InputError, match=cause):
        el.load(tmp_path / "r.json")


def test_an_open_file_is_no_path(saved):
    with saved[2].open() as file, pytest.raises(el.InputError, match="Expected the path"):
        el.load(file)


def test_one_changed_digit_is_caught_but_reformatting_is_not(saved):
    result, content, path = saved
    path.write_text(json.dumps(json.loads(content), indent=2, ensure_ascii=False), encoding="utf-8")
    assert el.load(path) == result
    path.write_bytes(content.replace(b'"rows_used":60', b'"rows_used":61'))
    with pytest.raises(el.InputError, match="changed after it was saved"):
        el.load(path)


@settings(max_examples=150)
@given(st.floats(0, 1), st.integers(0, 30), st.binary(max_size=4))
def test_damaged_bytes_load_whole_or_not_at_all(saved, place, cut, inserted):
    result, content, path = saved
    start = int(place * len(content))
    path.write_bytes(content[:start] + inserted + content[start + cut :])
    try:
        assert el.load(path) == result
    except el.InputError as error:
        assert str(path) in str(error)


def slots(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 2)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


@settings(max_examples=150)
@given(
    st.integers(0, 10**6),
    st.sampled_from([None, -1, 10**30, "x", [], {}, [[]], {"type": "Curve"}, {"type": []}]),
)
def test_any_value_in_any_place_loads_or_is_refused(saved, place, value):
    content, path = json.loads(saved[1])["result"], saved[2]
    every = list(slots(content))
    node, key = every[place % len(every)]
    node[key] = value
    path.write_text(signed(content))
    try:
        assert isinstance(el.load(path), el.Diagnosis)
    except el.InputError as error:
        assert "damaged" in str(error)
