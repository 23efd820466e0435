"""Reading models that are a link of a design matrix times coefficients.

The model's own code builds the matrix. Only which of the user's columns each of its columns comes from is
worked out here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from effectlens._data.table import Table
from effectlens._models import links
from effectlens._models.libraries import (
    Unsupported,
    defining_package,
    inherits,
    library_class,
    model_library,
    require_unaltered,
)
from effectlens._models.links import Link
from effectlens._models.pipelines import Preparation, split_pipeline
from effectlens._models.predictor import Predictor
from effectlens._models.statsmodels_results import design_inputs, design_of, formula_of, inverse_link
from effectlens._types import Floats

# Not RANSAC, which shares their module but wraps any estimator.
_SKLEARN = ("LinearModel", "LinearClassifierMixin", "BaseSGDRegressor", "_GeneralizedLinearRegressor")
_STATSMODELS = (
    *("OLS", "WLS", "GLS", "GLSAR", "QuantReg", "RLM", "MixedLM", "GLM", "GEE", "BetaModel"),
    *("Logit", "Probit", "MNLogit", "Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson"),
)
_LINKS = (Link(), Link(links.logistic), Link(links.softmax), Link(links.exponential))


@dataclass(frozen=True)
class LinearModel:
    # From a table of the user's type to the design matrix.
    design: Callable[[Any], Any]
    # Sparse, (terms x margins) x the design's columns. There is a term for each of the user's columns, and a
    # last one for what several of them share, or none.
    weights: Any
    intercept: Floats
    # Its link is one of these, if it is known.
    links: Sequence[Link]
    entangled: frozenset[int]
    # As `x - x.mean()` in a formula does.
    may_see_other_rows: bool

    @property
    def n_margins(self) -> int:
        return len(self.intercept)

    def terms(self, table: Any) -> Floats:
        """(Terms x margins) x rows."""
        terms = self.weights @ self.design(table).T
        terms = terms.toarray() if hasattr(terms, "toarray") else terms
        terms[-self.n_margins :] += self.intercept[:, None]
        return np.ascontiguousarray(terms)


def read_linear(predictor: Predictor, table: Table) -> LinearModel:
    """Raises Unsupported for any other model."""
    prepare, estimator = split_pipeline(predictor.model)
    candidates: Sequence[Link] = _LINKS
    if library_class(estimator, "sklearn") == "TransformedTargetRegressor":
        require_unaltered(estimator, "sklearn")
        if predictor.scale == "response":
            candidates = [Link(partial(_undone, estimator.transformer_, link)) for link in _LINKS]
        inner, estimator = split_pipeline(estimator.regressor_)
        prepare = Preparation(prepare.steps + inner.steps, prepare.settings | inner.settings)
    design: Callable[[Any], Any]
    if inherits(estimator, "sklearn", *_SKLEARN):
        require_unaltered(estimator, "sklearn")
        design, coefficients = partial(_validated, prepare, estimator), np.atleast_2d(estimator.coef_)
        inputs, intercept = [[source] for source in prepare.sources(len(table.origins))], estimator.intercept_
    elif _is_statsmodels(estimator) and not prepare.steps:
        require_unaltered(estimator, "statsmodels")
        design, inputs, intercept = (
            partial(design_of, estimator),
            design_inputs(estimator, table.input_names),
            0,
        )
        coefficients = np.atleast_2d(np.asarray(estimator.params)[: len(inputs)].T)
        if type(estimator.model).__name__ == "MNLogit":
            coefficients = np.insert(coefficients, 0, 0, axis=0)
        elif (inverse := inverse_link(estimator.model, predictor.scale)) is not None:
            candidates = [Link(inverse)]
    else:
        raise Unsupported("it is not a linear model")
    if coefficients.dtype != np.float64 or predictor.adapter.clipped or predictor.survival_at is not None:
        raise Unsupported("it rounds or clips its margin")
    origins = table.origins
    sources = [{source for place in places for source in origins[place]} for places in inputs]
    entangled = frozenset(source for shared in sources if len(shared) > 1 for source in shared)
    if len(entangled) == len(table.names):
        raise Unsupported("all its columns interact")
    terms = [min(of_column) if len(of_column) == 1 else len(table.names) for of_column in sources]
    return LinearModel(
        design,
        _by_term(coefficients, terms, len(table.names) + 1),
        np.zeros(len(coefficients)) + intercept,
        candidates,
        entangled,
        formula_of(estimator) is not None,
    )


def _is_statsmodels(result: Any) -> bool:
    fitted = result.model if model_library(result) == "statsmodels" else None
    return defining_package(fitted) == "statsmodels" and type(fitted).__name__ in _STATSMODELS


def _by_term(coefficients: Floats, terms: Sequence[int], n_terms: int) -> Any:
    from scipy import sparse

    n_margins, width = coefficients.shape
    if len(terms) != width:
        raise Unsupported("it has another number of columns")
    margins, columns = np.indices(coefficients.shape).reshape(2, -1)
    places = (np.array(terms)[columns] * n_margins + margins, columns)
    return sparse.csr_array((coefficients.ravel(), places), (n_terms * n_margins, width))


def _validated(prepare: Preparation, estimator: Any, table: Any) -> Any:
    from sklearn.utils.validation import validate_data

    return validate_data(estimator, prepare(table), accept_sparse="csr", reset=False, dtype=np.float64)


def _undone(transformer: Any, link: Link, margins: Floats) -> Floats:
    """A transformer of the target refuses what is not finite, which a wrong link may give."""
    values = link(margins).reshape(-1, margins.shape[-1])
    if not np.isfinite(values).all():
        return np.full(margins.shape, np.nan)
    return np.asarray(transformer.inverse_transform(values)).reshape(margins.shape)
