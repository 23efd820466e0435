"""How often each kind of 95% interval holds the truth.

The model is the true mean itself, so its contrast or curve is what the interval must cover.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, softmax
from speed_figures import run

import effectlens as el

SEEDS = range(500_000, 500_060)
QUIET = {"n_jobs": 1, "progress": False}


def table(rng, rows=2000, draw=None):
    """Two correlated numbers, a skewed one, one with no effect, and a category that goes with them."""
    draw = draw or (lambda: rng.normal(size=rows))
    a = draw()
    X = pd.DataFrame({"a": a, "b": 0.7 * a + 0.7 * draw(), "skewed": np.exp(0.6 * draw()), "idle": draw()})
    return X.assign(kind=pd.cut(0.5 * a + draw(), [-np.inf, -0.5, 0.8, np.inf], labels=list("pqr")))


def signal(X):
    level = 0.5 * (X["kind"] == "q") - 0.4 * (X["kind"] == "r") * X["b"]
    return np.sin(X["a"]) - 0.5 * X["b"] + 0.6 * np.log(X["skewed"]) + 0.2 * X["a"] * X["b"] + level


def covered(result, keep=lambda entry: True):
    """A contrast without an interval counts as not covered."""
    entries = [entry for entry in result.entries if entry.model is not None and keep(entry)]
    return [entry.lower is not None and entry.lower <= entry.model <= entry.upper for entry in entries]


def show(figures, name, trial, least=90):
    outcomes = [own for seed in SEEDS for own in trial(np.random.default_rng(seed))]
    figures.show(name, 100 * np.mean(outcomes), "%", least=least, aim=95, detail=f"of {len(outcomes):,}")


def noisy(rng, X, features=None, mean=signal, **options):
    return el.contrasts(mean, X, features, y=mean(X) + rng.normal(size=len(X)), **options, **QUIET)


def dependent_rows(figures):
    def clustered(sizes, rng):
        group = np.repeat(np.arange(len(sizes)), sizes)

        def draw():
            return 0.85 * rng.normal(size=len(sizes))[group] + 0.5 * rng.normal(size=len(group))

        X = table(rng, draw=draw)
        return covered(el.contrasts(signal, X, y=signal(X) + draw(), cluster=group, **QUIET))

    def serial(memory, rng):
        def draw():
            return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=2500))[500:]

        X = table(rng, draw=draw)
        return covered(el.contrasts(signal, X, y=signal(X) + draw(), time=np.arange(len(X)), **QUIET))

    def copied(rng):
        X, rows = table(rng, 500), np.tile(np.arange(500), 4)
        y = signal(X) + rng.normal(size=len(X))
        return covered(el.contrasts(signal, X.iloc[rows], y=y.iloc[rows], **QUIET))

    show(figures, "cluster=: 80 groups of 25 rows", lambda rng: clustered([25] * 80, rng))
    show(figures, "cluster=: 20 groups of 100 rows", lambda rng: clustered([100] * 20, rng))
    show(figures, "cluster=: 80 groups of uneven size", lambda rng: clustered(rng.geometric(0.04, 80), rng))
    for memory in (0.8, 0.95):
        show(figures, f"time=: neighbours correlate at {memory}", lambda rng, own=memory: serial(own, rng))
    show(figures, "Every row four times, undeclared", copied)


def targets(figures):
    def of(mean, draw, rows=2000, **options):
        def trial(rng):
            X = table(rng, rows)
            return covered(el.contrasts(mean, X, y=draw(rng, mean(X)), **options, **QUIET))

        return trial

    def events(rng, chance):
        return (rng.random(len(chance)) < chance) * 1

    def amounts(rng, mean):
        return mean * rng.lognormal(-0.32, 0.8, len(mean))

    def chance(X):
        return expit(signal(X) - 0.5)

    def amount(X):
        return np.exp(0.6 * signal(X))

    show(figures, "Ratios of counts", of(amount, lambda rng, mean: rng.poisson(mean), kind="ratio"))
    show(figures, "Ratios of skewed amounts", of(amount, amounts, kind="ratio"))
    show(figures, "Ratios of probabilities", of(chance, events, kind="ratio"))
    show(figures, "Odds ratios", of(chance, events, kind="odds_ratio"))
    show(figures, "An event in 1.5% of 8,000 rows", of(lambda X: expit(signal(X) - 4.6), events, 8000))

    class ThreeClasses:
        classes_ = np.arange(3)

        def predict_proba(self, X):
            return softmax(np.column_stack([0 * X["a"], signal(X), X["b"]]), axis=1)

    def classes(rng):
        X, truth = table(rng), ThreeClasses()
        y = (rng.random((len(X), 1)) > truth.predict_proba(X).cumsum(axis=1)).sum(axis=1)
        return covered(el.contrasts(truth, X, y=y, **QUIET))

    show(figures, "Three classes", classes)


def moves(figures):
    def by_group(rng, between):
        result = noisy(rng, table(rng, 3000), ["a", "b", "skewed", "idle"], by="kind")
        return covered(result, lambda entry: isinstance(entry.group, tuple) == between)

    def joint(rng):
        X = table(rng)
        X["b"] = X["a"] + 0.1 * X["b"]
        return covered(noisy(rng, X, [el.together("a", "b")]))

    def clouds(rng):
        X, apart = table(rng), rng.random(2000) < 0.4
        X["a"], X["b"] = X["a"] / 2 + 1.5 * apart, X["b"] / 3 - 3 * apart
        return covered(noisy(rng, X, [el.together("a", "b")]))

    def led_by_levels(rng):
        """Against the population's own difference, 2 + 3 - 0.5."""
        large = rng.random(600) < 0.4
        x = rng.normal(size=600) + 3 * large
        X = pd.DataFrame({"kind": np.where(large, "large", "small"), "x": x})
        X["z"] = x - 8 * large + rng.normal(0, 0.5, 600)
        y = x + 0.1 * X["z"] + 2 * large + rng.normal(size=600)
        (entry,) = el.contrasts(None, X, [el.together(*X)], y=y, **QUIET).entries
        return [entry.lower <= 4.5 <= entry.upper]

    def per_step(rng):
        steps = dict.fromkeys(["a", "b", "skewed", "idle"], 1)
        return covered(noisy(rng, table(rng), list(steps), per=steps))

    def missing(rng):
        X = table(rng)
        X["b"] = X["b"].mask(rng.random(len(X)) < expit(X["a"] - 1.5))
        return covered(noisy(rng, X, "b", lambda rows: signal(rows.fillna({"b": 1}))))

    def weighted(rng):
        X = table(rng)
        return covered(noisy(rng, X, sample_weight=rng.lognormal(0.3 * X["a"], 0.7)))

    def legs(rng):
        return covered(noisy(rng, table(rng), "idle", lambda X: signal(X) + np.cos(2.5 * X["idle"])))

    show(figures, "Within the groups of by=", lambda rng: by_group(rng, False))
    show(figures, "Between the groups of by=", lambda rng: by_group(rng, True))
    show(figures, "together, at a correlation of 0.997", joint)
    show(figures, "together, across the gap between two clouds", clouds)
    show(figures, "together, led by a category", led_by_levels)
    show(figures, "per=", per_step)
    show(figures, "A number that is often missing", missing)
    show(figures, "With weights", weighted)
    show(figures, "The legs of a curve that turns", legs)


def bands(figures):
    pointwise, simultaneous, sizes = [], [], []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X = table(rng)
        diagnosis = el.diagnose(signal, X, y=signal(X) + rng.normal(size=len(X)), **QUIET)
        for name in X:
            ours, true = (diagnosis.effects.curve(name, method) for method in ("reference", "ale"))
            pointwise.append(np.mean(np.abs(ours.estimate - true.estimate) <= 1.96 * ours.std_error))
            inside = (ours.simultaneous_lower <= true.estimate) & (true.estimate <= ours.simultaneous_upper)
            simultaneous.append(inside.all())
            if name != "idle" and (interval := diagnosis[name].size_interval):
                sizes.append(interval[0] <= 1 <= interval[1])
    for name, outcomes in (("Pointwise band", pointwise), ("Simultaneous band", simultaneous)):
        figures.show(
            name, 100 * np.mean(outcomes), "%", least=90, aim=95, detail=f"of {len(outcomes)} curves"
        )
    figures.show("size_interval", 100 * np.mean(sizes), "%", least=90, aim=95, detail=f"of {len(sizes)}")


if __name__ == "__main__":
    run(__doc__, [dependent_rows, targets, moves, bands])
