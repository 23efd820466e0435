"""A model file to the library's own object. The content decides the format, whatever the suffix."""

import io
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from effectlens._errors import InputError, import_optional
from effectlens._io.models.lightgbm_check import check_lightgbm_text
from effectlens._io.tables.source import read_bytes
from effectlens._models.boosters import is_catboost_classifier

# Pickle from protocol 2 on, then the zlib, lzma and lz4 streams that joblib writes.
_PICKLE = re.compile(rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]|\x5d\x00\x00|\x04\x22\x4d\x18|ccopy_reg\n")
_UBJSON_START = re.compile(rb"\{[LlIiU]\x00*.(learner|Config)", re.DOTALL)
_UBJSON_END = re.compile(rb"version\[.{6,40}\}\Z", re.DOTALL)


def load_model(path: str | os.PathLike[str], *, allow_pickle: bool = False, trust: Sequence[str] = ()) -> Any:
    """The model in a LightGBM, XGBoost, CatBoost, skops or (only if allowed) pickle or joblib file."""
    name = os.fspath(path)
    content = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    if re.match(rb"tree\r?\nversion=", content):
        with _loading(name, "LightGBM"):
            return _lightgbm(content)
    if _UBJSON_START.match(content):
        with _loading(name, "XGBoost"):
            # XGBoost reads past the end of a truncated UBJSON buffer.
            if not _UBJSON_END.search(content[-64:]):
                raise ValueError("its end is missing")
            return _xgboost(content)
    if content.startswith(b"CBM1"):
        with _loading(name, "CatBoost"):
            return _catboost(content, "cbm")
    if content.lstrip().startswith((b"{", b"[")):
        return _from_json(name, content)
    if content.startswith(b"PK\x03\x04") and (b"schema.json" in content or name.lower().endswith(".skops")):
        with _loading(name, "skops"):
            return _checked(name, _skops(name, content, trust))
    if _PICKLE.match(content):
        return _checked(name, _unpickle(name, content, allow_pickle))
    raise _not_a_model(name)


def _not_a_model(name: str) -> InputError:
    return InputError(
        f"{name} is not a model file that can be read. Expected LightGBM text, XGBoost JSON or UBJSON, or "
        "CatBoost cbm or JSON, each written by save_model(); or skops, pickle or joblib."
    )


@contextmanager
def _loading(name: str, kind: str) -> Iterator[None]:
    """One error for a failed load, and none of the lines that native code prints by itself."""
    sys.stderr.flush()
    real_stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    except InputError:
        raise
    except Exception as error:
        first_line = (str(error).splitlines() or [type(error).__name__])[0]
        cause = re.sub(r"^(\[[\d:]+\] )?\S+\.(cc|cpp|h):\d+: ", "", first_line)[:150]
        raise InputError(
            f"Cannot load {name}: the {kind} file is damaged, cut short or from another version ({cause}). "
            "Save the model again."
        ) from error
    finally:
        os.dup2(real_stderr, 2)
        os.close(real_stderr)


def _from_json(name: str, content: bytes) -> Any:
    with _loading(name, "JSON"):
        document = json.loads(content)
    fields = document if isinstance(document, dict) else {}
    if isinstance(fields.get("learner"), dict) and "gradient_booster" in fields["learner"]:
        with _loading(name, "XGBoost"):
            return _xgboost(content.strip())
    if "features_info" in fields:
        with _loading(name, "CatBoost"):
            return _catboost(content, "json")
    raise _not_a_model(name)


def _lightgbm(content: bytes) -> Any:
    text = content.decode().replace("\r\n", "\n")
    check_lightgbm_text(text)
    lightgbm = import_optional("lightgbm", "lightgbm", "Loading a LightGBM model")
    # With tree_sizes the trees are parsed in threads, where any error aborts the process.
    return lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))


def _xgboost(content: bytes) -> Any:
    xgboost = import_optional("xgboost", "xgboost", "Loading an XGBoost model")
    booster = xgboost.Booster(model_file=bytearray(content))
    if booster.attr("best_iteration") is None or booster.attr("scikit_learn") is None:
        return booster
    # The wrapper that saved this file stops at the best round; a Booster would use every tree.
    saved_by = json.loads(booster.attr("scikit_learn")).get("_estimator_type")
    wrapper = getattr(xgboost, f"XGB{str(saved_by).capitalize()}", None)
    if wrapper is None:
        return booster[: int(booster.attr("best_iteration")) + 1]
    model = wrapper(enable_categorical=True)
    model.load_model(bytearray(content))
    return model


def _catboost(content: bytes, file_format: str) -> Any:
    catboost = import_optional("catboost", "catboost", "Loading a CatBoost model")
    with tempfile.TemporaryDirectory() as folder:
        # CatBoost reads JSON only from a file, and the user's own may be compressed.
        copy = Path(folder, "model")
        copy.write_bytes(content)
        plain = catboost.CatBoost().load_model(str(copy), format=file_format)
        # The plain class predicts raw margins, whatever the loss.
        wrapper = catboost.CatBoostClassifier if is_catboost_classifier(plain) else catboost.CatBoostRegressor
        return wrapper().load_model(str(copy), format=file_format)


def _skops(name: str, content: bytes, trust: Sequence[str]) -> Any:
    import skops.io  # Slow to import.

    untrusted = skops.io.get_untrusted_types(data=content)
    if not set(untrusted) <= set(trust):
        flags = " ".join(f"--trust {kind}" for kind in untrusted if kind not in trust)
        raise InputError(
            f"{name} holds types that skops does not trust by default, and loading them can run code. "
            f"If you trust each of them, add: {flags}"
        )
    return skops.io.loads(content, trusted=list(trust))


def _unpickle(name: str, content: bytes, allow_pickle: bool) -> Any:
    if not allow_pickle:
        raise InputError(
            f"{name} is a pickle or joblib file, and loading one runs whatever code it holds. "
            "If you trust its author, add --allow-pickle."
        )
    import joblib

    try:
        return joblib.load(io.BytesIO(content))
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"Cannot load {name}: it needs code that is not installed here ({error}). "
            "Install the packages that the model was trained with, in the same versions."
        ) from error
    except Exception as error:
        raise InputError(
            f"Cannot load {name}: the pickle is damaged, cut short or from another version "
            f"({type(error).__name__}). Save the model again."
        ) from error


def _checked(name: str, model: Any) -> Any:
    if not (hasattr(model, "predict") or callable(model)):
        raise InputError(
            f"{name} holds a {type(model).__name__}, which cannot predict. Save the model alone."
        )
    return model
