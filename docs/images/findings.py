"""Run the experiments of docs/findings.md, and rewrite its tables and figures.

python docs/images/findings.py
"""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import effectlens as el
from effectlens._plots.figure import add_footer, panel_grid
from effectlens._plots.marks import line_style
from effectlens._plots.style import MUTED, method_look, set_labels, set_titles, style_axes

IMAGES = Path(__file__).parent
PAGE = IMAGES.parent / "findings.md"
SEEDS = 5


def run(scenario, **settings):
    return el.benchmark.run(scenario, seeds=SEEDS, **settings)


def save(figure, name):
    picture = io.BytesIO()
    figure.savefig(picture, dpi=100)
    Image.open(picture).convert("RGB").quantize(96, Image.Quantize.FASTOCTREE).save(
        IMAGES / f"findings-{name}.png", optimize=True
    )


def count(shares):
    return shares.map(lambda share: f"{round(share * SEEDS)} of {SEEDS}")


def shared_legend(figure, axes):
    """Move the panels' own legends under the figure."""
    entries = {}
    for ax in axes:
        legend = ax.get_legend()
        entries |= {t.get_text(): h for t, h in zip(legend.get_texts(), legend.legend_handles, strict=True)}
        legend.remove()
    add_footer(figure, entries)


def signs():
    models = ["lightgbm", "lightgbm-sampled", "forest", "linear"]
    weak = run("weak-opposed", models=models, rho=[0.5, 0.9, 0.99], features="x1")
    bent = run("interaction-off-data", models="true-function", rho=0.8, features="x1")
    figure, axes = panel_grid(2, size=(4.6, 3.0))
    weak.plot(model="lightgbm-sampled", rho=0.99, ax=axes[0])
    bent.plot(model="true-function", ax=axes[1])
    shared_legend(figure, axes)
    save(figure, "signs")
    frame = weak.to_frame().query("rho >= 0.9")
    columns = {"Model": frame.model, "rho": frame.rho.astype(str)}
    for method in ("pd", "ale"):
        columns[f"{method.upper()} size"] = frame[f"{method}_size"]
        columns[f"{method.upper()} reversed"] = count(frame[f"{method}_wrong_sign"])
    return pd.DataFrame(columns | {"Called reliable": count(frame.reliable)})


def ranks():
    result = run("cancelling", models=["lightgbm", "linear"], features=["x1", "x2", "z1"])
    scores = result.scores_frame().query("method in ('pd', 'ale')")
    by = ["model", "rho"]
    found = scores.query("feature != 'x2'").pivot_table("importance", by, ["method", "feature"], sort=False)
    swaps = scores.groupby([*by, "method", "seed"]).rank_swap.any().groupby([*by, "method"]).mean().unstack()
    table = {
        f"{method.upper()}: {name}": found[method, name] for method in ("pd", "ale") for name in ("x1", "z1")
    }
    table |= {f"{method.upper()} swaps": count(swaps[method]) for method in ("pd", "ale")}
    return pd.DataFrame(table).rename_axis(["Model", "rho"]).reset_index().astype({"rho": str})


def shrinkage():
    published = run("correlated-linear")
    save(published.plot(), "published")
    frames = {"correlated-linear": published.to_frame().query("model == 'lightgbm' and rho in (0.9, 0.99)")}
    for name in ("correlated-sine", "correlated-step", "interaction-independent"):
        frames[name] = run(name, models="lightgbm", rho=[0.9, 0.99], features="x1").to_frame()
    frame = pd.concat(frames, names=["scenario"]).reset_index()
    return pd.DataFrame(
        {
            "Scenario": frame.scenario,
            "rho": frame.rho.astype(str),
            "PD": frame.pd_size,
            "ALE": frame.ale_size,
            "additive": frame.additive_size,
            "Lost off the data": frame.additive_size - frame.pd_size,
            "Lost to allocation": 1 - frame.additive_size,
        }
    )


def models():
    names = list(el.benchmark.MODELS)
    scores = run("correlated-linear", models=names, rho=[0.9, 0.99]).scores_frame()
    sizes = scores.groupby(["rho", "method", "model"])["size"].agg(["mean", "min", "max"])
    figure, axes = panel_grid(2, size=(4.8, 3.8))
    places, legend = np.arange(len(names)), {}
    for ax, rho in zip(axes, (0.9, 0.99), strict=True):
        for method, shift in (("pd", -0.16), ("ale", 0.16)):
            own, look = sizes.loc[rho, method].loc[names], method_look(method)
            ax.hlines(places + shift, own["min"], own["max"], color=look.color)
            (legend[method.upper()],) = ax.plot(own["mean"], places + shift, **line_style(look, line=False))
        legend["Truth"] = ax.axvline(1, color=MUTED, linewidth=0.8, zorder=1)
        ax.set(yticks=places, yticklabels=names, ylim=(len(names) - 0.4, -0.6))
        ax.set_xlim(min(scores.query("method in ('pd', 'ale')")["size"].min(), 0) - 0.05, 1.3)
        style_axes(ax, grid=False)
        set_titles(ax, f"rho = {rho}")
        set_labels(ax, x="Share of the true size")
    add_footer(figure, legend, ["Points are means over the seeds; bars run from the lowest to the highest."])
    save(figure, "models")
    table = {
        f"{method.upper()} at {rho}": sizes.loc[rho, method]["mean"].loc[names]
        for rho in (0.9, 0.99)
        for method in ("pd", "ale")
    }
    return pd.DataFrame(table).rename_axis("Model").reset_index()


def reference():
    cases = [
        ("correlated-linear", 0.99, "x1"),
        ("correlated-step", 0.99, "x1"),
        ("few-rows", 0.95, "x1"),
        ("interaction-independent", 0.99, "x1"),
        ("missing-at-random", 0.99, "x1"),
        ("shifted-groups", None, "x1"),
        ("proxy-dropped", None, "x0"),
    ]
    results = {name: run(name, models="lightgbm", rho=rho, features=feature) for name, rho, feature in cases}
    drawn = ("interaction-independent", "shifted-groups", "proxy-dropped")
    figure, axes = panel_grid(len(drawn), size=(3.7, 2.9))
    for ax, name in zip(axes, drawn, strict=True):
        results[name].plot(ax=ax)
        ax.set_title(name, x=0, ha="left", y=1.08, fontsize=10.5)
    shared_legend(figure, axes)
    save(figure, "reference")
    rows = []
    for name, rho, _ in cases:
        sizes = results[name].scores_frame().query("method == 'reference'")["size"]
        means = results[name].to_frame()
        spread = f"{sizes.mean():.2f} ({sizes.min():.2f} to {sizes.max():.2f})"
        rows.append(
            {
                "Scenario": name,
                "rho": "" if rho is None else str(rho),
                "Size (range)": spread if sizes.notna().any() else "no true effect",
                "RMSE": means.reference_rmse[0],
                "ALE's RMSE": means.ale_rmse[0],
                "Band covers": f"{means.reference_coverage[0]:.0%}",
                "Called reliable": count(means.reliable)[0],
            }
        )
    return pd.DataFrame(rows)


def markdown(table):
    cells = table.map(lambda value: f"{round(value, 2) + 0.0:.2f}" if isinstance(value, float) else value)
    lines = [table.columns, ["---"] * table.shape[1], *cells.to_numpy()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main():
    for question in (signs, ranks, shrinkage, models, reference):
        table, mark = markdown(question()), f"<!-- table: {question.__name__} -->\n"
        page, found = re.subn(rf"{mark}(\|.*\n)*", mark + table, PAGE.read_text(encoding="utf-8"))
        assert found == 1, f"{PAGE.name} lacks {mark}"
        PAGE.write_text(page, encoding="utf-8")
        print(table, flush=True)


if __name__ == "__main__":
    main()
