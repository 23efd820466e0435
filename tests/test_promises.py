"""Programs written against a release, and results saved by one, keep working."""

import gzip
import json

import promises
import pytest

import effectlens as el
from effectlens._results.codec import encode
from effectlens._results.document import SCHEMA_VERSION
from effectlens._results.frozen import Frozen
from effectlens._results.result import Result

SAVED = sorted(promises.FOLDER.glob("*.json.gz"))


def test_all_that_a_release_documented_is_still_there():
    assert not promises.recorded() - promises.surface(), "This breaks programs written against a release."


def test_every_result_type_has_a_saved_file_of_this_format():
    kinds = {
        name for name, kind in Frozen._kinds.items() if issubclass(kind, Result) and not kind.__subclasses__()
    }
    assert {f"{name}-v{SCHEMA_VERSION}.json.gz" for name in kinds} <= {path.name for path in SAVED}


def holds(loaded, saved):
    """Whether everything in the file is in the loaded result; later versions may add fields."""
    if isinstance(saved, dict):
        return all(key in loaded and holds(loaded[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(loaded) == len(saved) and all(map(holds, loaded, saved))
    return loaded == saved


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.name)
def test_a_saved_result_opens_whole(path, tmp_path):
    content = gzip.decompress(path.read_bytes())
    (tmp_path / "result.json").write_bytes(content)
    result = el.load(tmp_path / "result.json")
    assert type(result).__name__ == path.name.partition("-")[0]
    assert holds(encode(result), json.loads(content)["result"])
    assert len(result.to_frame())
    assert result.plot().axes
    assert result._repr_html_()
    result.save(tmp_path / "again.json")
    assert el.load(tmp_path / "again.json") == result
    diagnosis = getattr(result, "diagnosis", result)
    if isinstance(diagnosis, el.Diagnosis):
        assert (diagnosis["a"].evidence, diagnosis["a"].contrast.feature) == ("effect", "a")
        assert "a" in diagnosis.ranking[0].features
