"""Several calls on one Axes: they share its axes and legend, and each has its own colour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like, to_hex

from effectlens._errors import InputError
from effectlens._plots.heights import Panel, set_heights
from effectlens._plots.panel import Company, draw_panel
from effectlens._plots.style import PALETTE, method_look, set_height_label
from effectlens._results.curve import Curve
from effectlens._results.effects import Distribution

# Kept on the Axes, so that it is freed and pickled with it.
_REMEMBERED = "_effectlens_layers"


@dataclass(frozen=True)
class _Layer:
    curves: Sequence[Curve]
    distribution: Distribution | None
    options: dict[str, Any]

    @property
    def colors(self) -> set[str]:
        color = self.options.get("color")
        return {color} if color else {method_look(curve.method).color for curve in self.curves}

    @property
    def is_one_series(self) -> bool:
        return len({(curve.group, curve.output) for curve in self.curves}) == 1


def draw_layer(ax: Axes, curves: Sequence[Curve], distribution: Distribution | None, **options: Any) -> Panel:
    """`draw_panel`, over what earlier calls drew. Those are drawn again, since the axis may have to grow."""
    layer = _Layer(curves, distribution, options | {"color": _checked(options.get("color"))})
    if layer.options["color"] and not layer.is_one_series:
        raise InputError(
            "color= gives one colour, but this panel tells its groups, rows or classes apart by colour. "
            "Draw one of them at a time, as in result.curve(...).plot(ax=ax, color=...)."
        )
    earlier = _take_back(ax, curves[0])
    taken = {color for other in earlier for color in other.colors}
    if layer.is_one_series and not layer.options["color"] and (layer.colors & taken or options.get("label")):
        free = [color for color in PALETTE if color not in taken]
        layer.options["color"] = free[0] if free else PALETTE[len(earlier) % len(PALETTE)]
    layers = [*earlier, layer]
    every = [curve for each in layers for curve in each.curves]
    spots = [spot for each in layers for spot in each.options.get("spots", ())]
    before = set(ax.get_children())
    panels = [
        draw_panel(
            ax,
            each.curves,
            layers[0].distribution,
            company=Company(every, spots, place, len(layers)),
            **each.options,
        )
        for place, each in enumerate(layers)
    ]
    setattr(ax, _REMEMBERED, (layers, [artist for artist in ax.get_children() if artist not in before]))
    return _merged(panels) if earlier else panels[0]


def _checked(color: Any) -> str | None:
    if color is not None and not is_color_like(color):
        raise InputError(f'Expected color as a matplotlib colour, such as "red" or "C1"; got {color!r:.60}.')
    return None if color is None else to_hex(color)


def _take_back(ax: Axes, new: Curve) -> list[_Layer]:
    """Remove the earlier layers that can share an axis with `new`, and return them."""
    layers: list[_Layer]
    artists: list[Artist]
    layers, artists = getattr(ax, _REMEMBERED, ([], []))
    present = set(ax.get_children()).intersection(artists)
    if not present or layers[0].curves[0].kind != new.kind:
        return []
    for artist in {*present, *(line for line in ax.lines if line.get_label() == "_overflow")}:
        artist.remove()
    return layers


def _merged(panels: list[Panel]) -> Panel:
    ax = panels[0].ax
    ends = [end for panel in panels for end in panel.heights or ()]
    heights = (min(ends), max(ends)) if ends else None
    set_heights(ax, heights or (0, 0))
    quantity = " / ".join(dict.fromkeys(panel.quantity for panel in panels))
    set_height_label(ax, quantity)
    entries = {label: sample for panel in panels for label, sample in panel.legend.items()}
    # What all the layers explain comes after their names.
    order = sorted(entries, key=lambda label: sum(label in panel.legend for panel in panels) > 1)
    legend, traces = {label: entries[label] for label in order}, [t for panel in panels for t in panel.traces]
    return replace(panels[-1], legend=legend, quantity=quantity, heights=heights, traces=traces)
