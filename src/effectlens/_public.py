"""The names that `effectlens` offers."""

import effectlens.benchmark as benchmark
from effectlens._api.compare import compare
from effectlens._api.contrasts import contrasts
from effectlens._api.diagnose import diagnose
from effectlens._api.effects import effects
from effectlens._api.explain import explain
from effectlens._api.importance import importance
from effectlens._api.interactions import interactions
from effectlens._api.loading import load
from effectlens._api.regions import regions
from effectlens._api.report import report
from effectlens._api.together import together
from effectlens._api.what_if import what_if
from effectlens._errors import EffectLensError, InputError, ModelError
from effectlens._results.comparison import Comparison, FeatureComparison
from effectlens._results.contrasts import Contrast, Contrasts
from effectlens._results.curve import Curve
from effectlens._results.diagnosis import (
    Diagnosis,
    Expectation,
    FeatureDiagnosis,
    Finding,
)
from effectlens._results.effects import Distribution, Effects
from effectlens._results.explanation import Explanation
from effectlens._results.importance import FeatureImportance, Importance
from effectlens._results.interactions import Interaction, Interactions
from effectlens._results.refits import LossChange, Refits
from effectlens._results.regions import Region, Regions
from effectlens._results.report import Report
from effectlens._results.score import ModelScore
from effectlens._results.what_if import WhatIf
from effectlens._version import __version__

__all__ = [
    "Comparison",
    "Contrast",
    "Contrasts",
    "Curve",
    "Diagnosis",
    "Distribution",
    "EffectLensError",
    "Effects",
    "Expectation",
    "Explanation",
    "FeatureComparison",
    "FeatureDiagnosis",
    "FeatureImportance",
    "Finding",
    "Importance",
    "InputError",
    "Interaction",
    "Interactions",
    "LossChange",
    "ModelError",
    "ModelScore",
    "Refits",
    "Region",
    "Regions",
    "Report",
    "WhatIf",
    "__version__",
    "benchmark",
    "compare",
    "contrasts",
    "diagnose",
    "effects",
    "explain",
    "importance",
    "interactions",
    "load",
    "regions",
    "report",
    "together",
    "what_if",
]

# A process that is sent `load` then imports this module, and with it every type that a file can hold.
load.__module__ = "effectlens"
