"""How the rows simply differ: the mean of y along one column, with nothing held fixed."""

import numpy as np
from scipy.special import logit

from effectlens._answers.data.ends import unseen_cells
from effectlens._data.block import Block
from effectlens._data.plan import place_among
from effectlens._estimators.conditional_mean import conditional_mean
from effectlens._fitting.design import Design
from effectlens._fitting.fit import Link, fit_additive, inverse_link
from effectlens._fitting.terms import make_term
from effectlens._models.predictor import Predictor
from effectlens._moments import ratio
from effectlens._questions.paths import LevelPath, NumberPath, Path
from effectlens._sampling import sample_rows
from effectlens._types import ContrastKind, Floats, Ints
from effectlens._yardsticks import LARGE_SAMPLE, ROWS_FOR_FIT

_PIECES = 12


def raw_cells(path: Path, rows: Block, output: int, kind: ContrastKind, predictor: Predictor) -> Floats:
    """For ratios, their logs. A group's are its leader's, since its followers are not held fixed anyway."""
    assert rows.y is not None
    known, back = np.flatnonzero(~np.isnan(rows.y[:, output])), predictor.back
    x, y = rows.points(path.column)[known], rows.y[known, output]
    y, weights = (
        y if back is None else back.forward(y),
        np.ones(len(y)) if rows.weights is None else rows.weights[known],
    )

    link: Link = "log" if kind == "ratio" or predictor.footing == "log" else "identity"
    link = "logit" if kind == "odds_ratio" or predictor.footing == "log-odds" else link

    def means(places: Ints, size: int) -> Floats:
        sums, totals = (np.bincount(places + 1, part, size + 1)[1:] for part in (weights * y, weights))
        return ratio(sums, totals, np.nan)

    if isinstance(path, LevelPath):
        levels, pairs = np.unique(path.pairs, return_inverse=True)
        ends = means(place_among(x, levels), len(levels))[pairs.reshape(-1, 2)]
    else:
        assert isinstance(path, NumberPath)
        points, finite = path.points, np.flatnonzero(np.isfinite(x))
        places = place_among(x, points)
        heights = means(places, len(points))
        is_whole = (places[finite] >= 0).all() and len(finite) >= ROWS_FOR_FIT * len(points)
        if len(finite) and not (is_whole and np.isfinite(heights).all()) and len(points) > 1:
            some = finite[sample_rows(rows.ids[known][finite], LARGE_SAMPLE, 0)]
            if link == "identity" or y.min() < 0 or not np.ptp(y[some]) or (link == "logit" and y.max() > 1):
                heights = conditional_mean(x[some].clip(*points[[0, -1]]), y[some], weights[some], points)
                heights = heights.clip(y.min(), y.max())
            else:
                term = make_term(path.column, x[some], _PIECES, 0, shrunk=True)
                fit = fit_additive(Design([term], rows.take(known[some])), y[some], link)
                margins = fit.coefficients[0] + term.design(points) @ fit.coefficients[1:]
                heights = fit.unit * inverse_link(link, margins)[0]
        of_missing = [means(np.isnan(x).astype(np.intp), 2)] * path.with_missing
        ends = np.vstack([np.column_stack([heights[:-1], heights[1:]]), *of_missing])
    ends = ends if back is None else back.inverse(ends)
    with np.errstate(all="ignore"):
        ends = logit(ends) if link == "logit" else np.log(ends) if link == "log" else ends
    return np.diff(np.where(np.isfinite(ends) & ~unseen_cells(path, rows)[:, None], ends, np.nan)).ravel()
