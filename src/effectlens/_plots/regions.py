"""The figure of `Regions.plot`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from effectlens._errors import InputError
from effectlens._messages import Message, check_language, text
from effectlens._plots.figure import Entries, figure_of, figure_with
from effectlens._plots.marks import line_style
from effectlens._plots.panel import draw_panel
from effectlens._plots.style import SMALL, axes_size, series_look
from effectlens._plots.text import label_text, literal, plain, wrap
from effectlens._results.effects import chosen_outputs
from effectlens._results.regions import Regions
from effectlens._types import Label

_MOST_PANELS = 12
# In inches; taller than other panels, since the rules go under each.
_PANEL_SIZE = (4.6, 4.0)


def plot_regions(regions: Regions, features: Any, output: Label, ax: Axes | None, language: str) -> Figure:
    check_language(language)
    names, notes = _select(regions, features, language)
    outputs = chosen_outputs(regions.outputs, output)
    panels = [(name, each) for name in names for each in outputs]
    if not panels or (ax is not None and len(panels) > 1):
        raise InputError(
            f"This plot would have {len(panels)} panels. Name a feature, and with ax= only one feature and "
            f"output, as in plot({regions.features[0]!r}, output={outputs[0]!r}, ax=ax)."
        )
    if ax is not None:
        figure = figure_of(ax)
        _draw(regions, *panels[0], language, ax)
        return figure
    if features is None and len(panels) > _MOST_PANELS:
        notes.append(text("plots.some_panels", language, shown=_MOST_PANELS, total=len(panels)))
        panels = panels[:_MOST_PANELS]
    draws = [partial(_draw, regions, *panel, language) for panel in panels]
    return figure_with(draws, None, notes, size=_PANEL_SIZE if len(panels) > 1 else (6.4, 4.6))


def _select(regions: Regions, features: Any, language: str) -> tuple[list[Label], list[str]]:
    if features is not None:
        given = [features] if isinstance(features, str) or not np.iterable(features) else features
        return [regions[feature][0].feature for feature in given], []
    split = [name for name in regions if len(regions[name]) > 1]
    split.sort(key=lambda name: regions.p_values[name] if regions.p_values else -regions.spread_removed(name))
    whole = tuple(label_text(name, language) for name in regions if name not in split)
    notes = [text("regions.unsplit", language, features=whole)] if split and whole else []
    return split or list(regions), notes


def _draw(regions: Regions, feature: Label, output: Label, language: str, ax: Axes) -> Entries:
    """One feature's regions, with their rules under the panel. Returns the rest of the legend."""
    found = regions[feature]
    subtitle = text("regions.one_region", language)
    if len(found) > 1:
        key = "regions.in_data" if regions.p_values else "regions.removed"
        subtitle = text(key, language, count=len(found), share=regions.spread_removed(feature))
    place = regions.outputs.index(output)
    curves = [region.heights(place) for region in found]
    panel = draw_panel(
        ax,
        curves,
        regions.distributions[regions.features.index(found[0].feature)],
        language=language,
        target=regions.target,
        subtitle=subtitle,
        view=None if curves[0] is found[0].curves[place] else "level",
    )
    if len(found) == 1:
        return panel.legend
    rules = [
        region.rule.in_language(language) if isinstance(region.rule, Message) else region.rule
        for region in found
    ]
    labels = [
        text("regions.with_share", language, rule=rule, share=region.share)
        for rule, region in zip(rules, found, strict=True)
    ]
    _list_rules(ax, labels)
    of_groups = text("plots.some_group", language, group="")
    return {label: sample for label, sample in panel.legend.items() if not label.startswith(of_groups)}


def _list_rules(ax: Axes, labels: Sequence[str]) -> None:
    """A legend under the panel: rules are too long to lie over the curves, and too important to shorten."""
    ruler = ax.xaxis.get_tightbbox()
    depth = 0.0 if ruler is None else (ax.bbox.y0 - ruler.y0) / ax.figure.dpi
    legend = ax.legend(
        [Line2D([], [], **line_style(series_look(index))) for index in range(len(labels))],
        ["-"] * len(labels),
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=ax.transAxes + ScaledTranslation(0, -depth, ax.figure.dpi_scale_trans),
        frameon=False,
        labelspacing=0.3,
        prop=literal(SMALL)["fontproperties"],
    )
    for entry, label in zip(legend.get_texts(), labels, strict=True):
        entry.set(text=wrap(plain(label), axes_size(ax)[0] - 25, SMALL, 3), **literal(SMALL))
