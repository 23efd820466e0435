"""Every public function, its plot and every command, as multiples of the model's own `predict` on the table.

The table shows what to profile, and has no targets. No speed-up was tuned on the held-out tables.
"""

import io
import tempfile
from functools import partial
from pathlib import Path

import joblib
from ordinary import HELD_OUT, MODELS, TUNING, fitted
from release import OURS, process_seconds
from speed_figures import run

import effectlens as el

CALLS = {
    "effects": lambda model, X, y, **options: el.effects(model, X, **options),
    "contrasts": el.contrasts,
    "diagnose": el.diagnose,
    "importance": el.importance,
    "explain": lambda model, X, y, **options: el.explain(model, X, range(100), **options),
    "interactions": lambda model, X, y, **options: el.interactions(model, X, **options),
    "regions": lambda model, X, y, **options: el.regions(model, X, **options),
    "what_if": lambda model, X, y, **options: el.what_if(model, X, 0, **options),
    "compare": lambda model, X, **options: el.compare([model, model], X, **options),
    "report": el.report,
}


def _draw(result):
    return result.to_html() if isinstance(result, el.Report) else result.plot().savefig(io.BytesIO())


def _functions(figures, model, X, y):
    results = []
    for call in CALLS.values():
        work = partial(call, model, X, y=y, n_jobs=1, progress=False)
        seconds = figures.seconds(lambda work=work: results.append(work()), 1)
        yield seconds, figures.seconds(partial(_draw, results.pop()), 1)


def _commands(figures, model, X, y):
    with tempfile.TemporaryDirectory() as folder:
        data, saved, page = (Path(folder, name) for name in ("table.parquet", "model.joblib", "page.html"))
        X.join(y).to_parquet(data)
        for path in (saved, other := saved.with_stem("other")):
            joblib.dump(model, path)
        more = {
            "what_if": ["--row", "1"],
            "explain": ["--row", "1"],
            "compare": ["--model", other],
            "report": ["-o", page],
        }
        for name in CALLS:
            command = [name.replace("_", "-"), data, "--target", y.name, "--model", saved, "--allow-pickle"]
            yield process_seconds(figures, OURS, "-m", "effectlens", *command, *more.get(name, []))[:1]


def _tabulate(figures, measure, tables):
    print(f"{'':<25}{'predict':>9}" + "".join(f"{name:>16}" for name in CALLS))
    # Loads the libraries and the kernels.
    model, X, y = fitted("lightgbm", "SaratogaHouses")
    el.report(model, X, y=y, engine="tree", progress=False).to_html()
    for name in tables:
        for kind in MODELS:
            model, X, y = fitted(kind, name)
            unit = figures.seconds(partial(model.predict, X))
            cells = (
                " + ".join(f"{part / unit:,.0f}" for part in cell) for cell in measure(figures, model, X, y)
            )
            print(f"{f'{name}, {kind}':<25}{unit:>7.3f} s" + "".join(f"{c:>16}" for c in cells), flush=True)


def functions(figures):
    """A cell is the call + its plot."""
    _tabulate(figures, _functions, TUNING)


def held_out(figures):
    _tabulate(figures, _functions, HELD_OUT)


def commands(figures):
    _tabulate(figures, _commands, TUNING)


if __name__ == "__main__":
    run(__doc__, [functions, held_out, commands])
