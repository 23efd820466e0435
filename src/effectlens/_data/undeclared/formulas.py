"""Guesses at the arithmetic that makes one column of others. Each is from a few rows, and to be confirmed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from effectlens._data.expressions import written
from effectlens._types import Floats, Label

# A column, and an expression for it.
Guess: TypeAlias = tuple[Label, str]

# The share of a column's variance that rounding may leave unexplained.
_LEFT_OVER = 2e-4
_SPARE_ROWS, _FEWEST_FILLED, _MOST_TERMS = 20, 8, 12
_SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "{}": lambda x: x,
    "{}^2": np.square,
    "{}^3": lambda x: x * x * x,
    "log({})": np.log,
    "log1p({})": np.log1p,
    "sqrt({})": np.sqrt,
    "{}^-1": np.reciprocal,
    "abs({})": np.abs,
}
_PERIODS = (24, 12, 7, 365, 365.25, 366, 52, 360, 60, 1440)


def of_one(source: Label, x: Floats, names: Sequence[Label], columns: Floats) -> Iterator[Guess]:
    """Powers, logs and polynomials of `x`. `columns` is rows x `names`, and like `x` has no gaps."""
    # None of these turns more than twice, so along `x` it travels only a few times its own range.
    if (np.abs(np.diff(columns[np.argsort(x)], axis=0)).sum(axis=0) > 8 * np.ptp(columns, axis=0)).all():
        return
    word, n_values = written(source), len(np.unique(x))
    shapes = {shape.format(word): function(x) for shape, function in _SHAPES.items()}
    # Through two values every shape is a line.
    shapes = dict(list(shapes.items())[: 1 if n_values < 3 else None])
    terms = [term for term, values in shapes.items() if np.isfinite(values).all()]
    standard = _standard(columns)
    fits = 1 - (_standard(np.column_stack([shapes[term] for term in terms])).T @ standard) ** 2
    for place in np.flatnonzero(fits.min(axis=0) < _LEFT_OVER).tolist():
        for term in np.argsort(fits[:, place].round(12), kind="stable")[:2]:
            yield from _sums(names[place], columns[:, place], {terms[term]: shapes[terms[term]]})
    if n_values > 2 * 4 and terms[:3] == list(shapes)[:3]:
        basis = np.linalg.qr(np.vander(_standard(x[:, None])[:, 0], 4))[0]
        for place in np.flatnonzero(1 - ((basis.T @ standard) ** 2).sum(axis=0) < _LEFT_OVER).tolist():
            for degree in (2, 3):
                yield from _sums(
                    names[place], columns[:, place], {term: shapes[term] for term in terms[:degree]}
                )


def waves(source: Label, x: Floats, names: Sequence[Label], columns: Floats) -> Iterator[Guess]:
    """Sines and cosines of `x`, over a usual period or its own range."""
    word = written(source)
    for period in dict.fromkeys((*_PERIODS, x.max(), x.max() + 1)):
        for start, term in ((0, word), (1, f"({word} - 1)")):
            for wave in (np.sin, np.cos):
                misses = np.abs(wave(2 * np.pi * (x - start) / period)[:, None] - columns).max(axis=0)
                for place in np.flatnonzero(misses < 0.01).tolist():
                    yield names[place], f"{wave.__name__}(2 * pi * {term} / {period:.12g})"


def products(names: Sequence[Label], columns: Floats) -> Iterator[Guess]:
    """Of three columns of which one is the product of the others, the last is taken to be derived."""
    units = columns / np.linalg.norm(columns, axis=0)
    words, is_filled = [written(name) for name in names], np.count_nonzero(columns, axis=0) >= _FEWEST_FILLED
    for first in range(len(names)):
        each = units[:, first, None] * units[:, first + 1 :]
        alike = (each / np.linalg.norm(each, axis=0)).T @ units
        for offset, whole in np.argwhere((alike**2 > 1 - _LEFT_OVER / 10) & is_filled):
            if whole in (first, second := first + 1 + offset):
                continue
            if second > whole:
                quotient = {f"{words[whole]} / {words[first]}": columns[:, whole] / columns[:, first]}
                yield from _sums(names[second], columns[:, second], quotient)
            product = {f"{words[first]} * {words[second]}": columns[:, first] * columns[:, second]}
            yield from _sums(names[whole], columns[:, whole], product)


def sums(names: Sequence[Label], columns: Floats) -> Iterator[Guess]:
    for places, weights in _dependences(columns):
        # A total of three parts or more is derived from them, wherever it stands.
        added = np.flatnonzero(weights > 0)
        total = places[added[0]] if len(added) == 1 and len(weights) > 2 else places[-1]
        parts = {written(names[place]): columns[:, place] for place in places if place != total}
        yield from _sums(names[total], columns[:, total], parts)


def powers(names: Sequence[Label], columns: Floats) -> Iterator[Guess]:
    """Such as weight / height^2: sums of logs."""
    positive = np.flatnonzero(columns.min(axis=0) > 0)
    for places, weights in _dependences(np.log(columns[:, positive])):
        *factors, last = positive[places]
        exponents = weights.round(1)
        words = [
            f"{written(names[place])}^{power:g}" for place, power in zip(factors, exponents, strict=True)
        ]
        term = " * ".join(word.removesuffix("^1") for word in words)
        yield from _sums(
            names[last], columns[:, last], {term: (columns[:, factors] ** exponents).prod(axis=1)}
        )


def _standard(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    return np.nan_to_num(centred / np.linalg.norm(centred, axis=0))


def _dependences(columns: Floats) -> Iterator[tuple[list[int], Floats]]:
    """Columns of which the last is a weighted sum of the others, and those weights."""
    standard = _standard(columns[:, : max(len(columns) - _SPARE_ROWS, 0)])
    basis, kept = np.empty_like(standard), list[int]()
    for place, column in enumerate(standard.T):
        left = column - basis[:, : len(kept)] @ (column @ basis[:, : len(kept)])
        if left @ left > _LEFT_OVER:
            basis[:, len(kept)] = left / np.linalg.norm(left)
            kept.append(place)
        elif kept and column.any():
            weights = np.linalg.lstsq(standard[:, kept], column, rcond=None)[0]
            needed = np.abs(weights) > max(5 * np.sqrt(left @ left), 1e-6)
            if 0 < len(used := np.array(kept)[needed].tolist()) <= _MOST_TERMS:
                yield [*used, place], weights[needed] * columns[:, place].std() / columns[:, used].std(axis=0)


def _sums(name: Label, y: Floats, terms: Mapping[str, Floats]) -> Iterator[Guess]:
    """The weighted sum of terms and a constant that is closest to `y`, with the roundest weights first."""
    design = np.column_stack([*terms.values(), np.ones(len(y))])
    sizes = np.abs(design).max(axis=0)
    # A large power can overflow, or vanish.
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        return
    weights = np.linalg.lstsq(design / sizes, y, rcond=None)[0] / sizes
    error = np.abs(design @ weights - y).max()
    # Columns that hardly vary, as years and latitudes, all look like each other's products.
    if error > y.std():
        return
    # Many weights of many digits would fit any smooth spectrum.
    for digits in (2, 4, 7, 12) if len(terms) <= 3 else (2,):
        rounded = np.array([float(f"{weight:.{digits}g}") for weight in weights])
        rounded[np.abs(weights) * sizes < 10.0**-digits * y.std()] = 0
        if np.abs(design @ rounded - y).max() > 2 * error + 1e-9 * np.abs(y).max():
            continue
        words = [
            f"{weight:.12g} * {term}".removesuffix(" * ")
            .removeprefix("1 * ")
            .replace("-1 * ", "-", weight == -1)
            for weight, term in zip(rounded.tolist(), (*terms, ""), strict=True)
            if weight
        ]
        yield name, " + ".join(words).replace(" + -", " - ")
