"""Each feature's effect as one number: what the model says, and what the data support, give or take what."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from effectlens._errors import InputError, listing, unknown
from effectlens._messages import Message, message
from effectlens._results.effects import choose, find_feature
from effectlens._results.frozen import Frozen
from effectlens._results.result import Result, StudyResult, Summary
from effectlens._results.together import Together
from effectlens._types import ContrastKind, Label
from effectlens._yardsticks import ROWS_FOR_MEAN

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from effectlens._results.importance import Importance

Move: TypeAlias = Literal["range", "step", "level", "leg", "tail", "missing"]

# The `start` of missing against present.
PRESENT = "(present)"
# A level is rare with a smaller share of the rows, or with too few for a mean.
_RARE_SHARE = 0.01
# The SD over the rows of a line, as a share of its rise from the 5th to the 95th percentile.
_LINE_SD = 0.3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contrast(Frozen):
    """The effect of moving one feature from `start` to `end` while the others stay.

    Attributes
    ----------
    move : {"range", "step", "level", "leg", "tail", "missing"}
        Between two values; per `step` between them; between two levels; along one leg of a curve that turns;
        beyond the usual range, where the effect lies there alone; or from the known values to missing.
    start, end : values of the feature
        Missing is None, and the known values together are "(present)".
    group : label, or a tuple of two
        With `by`. A tuple is the second group's contrast set against the first's.
    model : float or None
        The model's ALE at `end` against that at `start`. None without a model.
    model_error : float or None
        Where `budget` called for a sample: the standard error of `model` about its value for all the rows.
    estimate, std_error, lower, upper, p_value : float or None
        The same for the true mean of y. None without y; the notes give any other reason.
    raw : float or None
        How the rows simply differ: the same contrast with nothing held fixed.
    robustness : float or None
        The share of the remaining variation, in both y and the feature, that an omitted column would have to
        explain to erase the estimate.
    on_overlap : bool
        True if one level is rare and unlike the other: rows then count by their chance of having either.
    rows, share : int and float, or None
        How many rows back the thinner end, and their share of all: a level's, or those at and beyond a value.
    together : Together or None
        For a feature that its partners nearly determine, the group whose joint contrast to report.
    """

    feature: Label
    output: Label = None
    group: Label = None
    kind: ContrastKind = "difference"
    move: Move
    start: Any
    end: Any
    step: Any = None
    model: float | None = None
    estimate: float | None = None
    std_error: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    robustness: float | None = None
    on_overlap: bool = False
    together: Together | None = None
    model_error: float | None = None
    rows: int | None = None
    share: float | None = None
    raw: float | None = None

    def __repr__(self) -> str:
        from effectlens._results.contrast_table import as_sentence

        return as_sentence(self)


def settled_size(contrast: Contrast) -> float:
    """How far the interval stays from no effect, for ratios in logs; without one, the model's size."""
    low, high = (contrast.model,) * 2 if contrast.lower is None else (contrast.lower, contrast.upper)
    if low is None or high is None:
        return 0.0
    if contrast.kind != "difference":
        low, high = math.log(max(low, 1e-300)), math.log(max(high, 1e-300))
    return max(low, -high, 0.0)


def reach_of(move: Move, rows: int | None, share: float | None) -> float:
    """About the SD over the rows of an effect of 1. It is 0 for a tail or a rare level, which never leads."""
    if move not in ("level", "missing") or rows is None or share is None:
        return _LINE_SD * (move != "tail")
    return math.sqrt(share * (1 - share)) * (rows >= ROWS_FOR_MEAN and share >= _RARE_SHARE)


def precedence(contrast: Contrast) -> tuple[float, float]:
    """How far it is sure to move the rows, and then how common its level is."""
    reach = reach_of(contrast.move, contrast.rows, contrast.share)
    return reach * settled_size(contrast), (contrast.share or 0) * (contrast.move == "level")


def leading(contrasts: Sequence[Contrast]) -> Contrast:
    """The one that is surest to move the rows most. If none is sure to, the first or the commonest level."""
    return max(contrasts, key=precedence)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contrasts(StudyResult):
    """The contrasts of many features. It prints as a table, and plots as a forest plot.

    Attributes
    ----------
    entries : tuple of Contrast
    kind : {"difference", "ratio", "odds_ratio"}
    level : float
        Of the intervals.
    by, groups : the column of `by`, and its groups
    controls, not_controlled : tuples of columns
        What the data's estimates hold fixed, or None if there are none, and the other columns of X.
    ranking : tuple of tuples of columns
        The entries of `importance`, the largest first. Empty if the features are in the order asked for.
    chosen : tuple of features
        Those that `at` or `per` named. They print in full, wherever they rank.
    """

    entries: tuple[Contrast, ...]
    kind: ContrastKind = "difference"
    level: float = 0.95
    by: Label = None
    groups: tuple[Label, ...] = ()
    controls: tuple[Label, ...] | None = None
    not_controlled: tuple[Label, ...] = ()
    ranking: tuple[tuple[Label, ...], ...] = ()
    # The features of which a printed table leaves nothing out.
    chosen: tuple[Label, ...] = ()

    @property
    def _held_fixed(self) -> tuple[Message, ...]:
        return held_fixed(self.controls, self.not_controlled)

    @cached_property
    def features(self) -> tuple[Label, ...]:
        return tuple(dict.fromkeys(entry.feature for entry in self.entries))

    def in_order(self, importance: "Importance") -> "Contrasts":
        """A joint move that is no entry of the ranking comes after its leader."""
        places = {name: float(place) for place, name in enumerate(importance.order)}

        def place(entry: Contrast) -> tuple[int, float]:
            of_leader = places.get(getattr(entry.feature, "members", [None])[0], len(places))
            return self.outputs.index(entry.output), places.get(entry.feature, of_leader + 0.5)

        ranking = tuple(entry.features for entry in importance.ranking)
        return replace(self, entries=tuple(sorted(self.entries, key=place)), ranking=ranking)

    def contrast(
        self, feature: Label, *, to: Any = None, group: Label = None, output: Label = None, start: Any = None
    ) -> Contrast:
        """One contrast: by default the leading one, which is surest to move the rows most.

        `to` is its `end`, with NaN or "missing" for missing; `start` tells legs apart. `group=(a, b)` sets
        the contrast in group b against that in a.
        """
        feature, output = (
            find_feature(feature, self.features, self.columns),
            choose("output", output, self.outputs),
        )
        found = [entry for entry in self.entries if entry.feature == feature and entry.output == output]
        found = self._in_group(found, group)
        for name, wanted in (("end", to), ("start", start)):
            if wanted is not None:
                found = _at(found, name, wanted)
        return leading(
            found
            if to is start is None
            else [entry for entry in found if entry.move not in ("leg", "tail")] or found
        )

    def _in_group(self, entries: list[Contrast], group: Label) -> list[Contrast]:
        if not isinstance(group, tuple) or group in self.groups or len(group) != 2:
            group = choose("group", group, self.groups)
            return [entry for entry in entries if entry.group == group]
        first, second = (choose("group", label, self.groups) for label in group)
        found = [entry for entry in entries if entry.group == (first, second)]
        found += [_reversed(entry) for entry in entries if entry.group == (second, first)]
        if not found:
            raise InputError(f"This result sets each other group against {self.groups[0]!r} only.")
        return found

    def table(self, language: str = "en") -> pd.DataFrame:
        """Every contrast, as text rounded to what the intervals allow, for `to_latex` or `to_csv`."""
        from effectlens._results.contrast_table import as_table

        return as_table(self, language)

    def plot(
        self,
        features: Label | Sequence[Label] = None,
        *,
        output: Label = None,
        ax: "Axes | None" = None,
        language: str = "en",
    ) -> "Figure":
        """A forest plot: each estimate with its interval, and the model's number beside it."""
        from effectlens._plots.contrasts import plot_contrasts

        return plot_contrasts(self, features, output=output, ax=ax, language=language)

    def to_frame(self) -> pd.DataFrame:
        """A row per contrast, with its fields. A difference between groups has the first as `versus`."""
        names = [field.name for field in fields(Contrast)]
        rows = [vars(entry) | self._plain_labels(entry) for entry in self.entries]
        frame = pd.DataFrame(rows, columns=[*names[:3], "versus", *names[3:]], dtype=object)
        numbers = names[names.index("model") : names.index("on_overlap")]
        return frame.astype(
            dict.fromkeys([*numbers, "model_error", "share", "raw"], float) | {"on_overlap": bool}
        )

    def _plain_labels(self, entry: Contrast) -> dict[str, Label]:
        pair = entry.group if isinstance(entry.group, tuple) and entry.group not in self.groups else None
        versus, group = pair or (None, entry.group)
        names = {"feature": entry.feature, "together": entry.together}
        plain = {
            key: str.__str__(str(name)) if isinstance(name, Together) else name for key, name in names.items()
        }
        return {**plain, "group": group, "versus": versus}

    def _summary_of_top(self, top: int | None) -> Summary:
        from effectlens._results.contrast_table import as_table, heading
        from effectlens._results.top import top_contrasts

        entries, left_out = top_contrasts(self, top)
        headline = f"{heading(self, 'en')}: {self.rows_used:,} rows"
        table = as_table(self, "en", entries, with_rows=True)
        return Summary("\n".join([headline, *self._held_fixed]), table, self.notes, left_out)


def with_rest(names: Sequence[Label], most: int) -> tuple[Label, ...]:
    rest = len(names) - most
    return (*names[:most], message("contrasts.and_more", count=rest)) if rest > 1 else tuple(names)


def held_fixed(controls: Sequence[Label] | None, others: Sequence[Label]) -> tuple[Message, ...]:
    """The sentence that goes with any estimate from the data. Empty where there is none."""
    if controls is None:
        return ()
    held = (
        message("contrasts.held", held=with_rest(controls, 12))
        if len(controls) > 1 or (controls and others)
        else message("contrasts.held_none")
    )
    return (message("contrasts.not_held", held=held, others=with_rest(others, 40)) if others else held,)


def _at(entries: list[Contrast], name: str, wanted: Any) -> list[Contrast]:
    values = [getattr(entry, name) for entry in entries]
    if not pd.api.types.is_scalar(wanted) and not pd.api.types.is_hashable(wanted):
        raise InputError(f"Expected one of {listing(values)}, got {wanted!r:.60}.")
    found = [entry for entry, value in zip(entries, values, strict=True) if _is_same(value, wanted)]
    if not found and (pd.isna(wanted) is True or wanted in ("missing", "(missing)")):
        found = [entry for entry, value in zip(entries, values, strict=True) if value is None]
    if not found:
        raise unknown(f"{name} of a contrast of {entries[0].feature!r}:", wanted, dict.fromkeys(values))
    return found


def _is_same(value: Any, wanted: Any) -> bool:
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        try:
            return bool(value == type(value)(wanted))
        except (TypeError, ValueError):
            return False
    if isinstance(value, float) and isinstance(wanted, int | float | np.number):
        # A float32 column rounds what was asked for.
        return math.isclose(value, wanted, rel_tol=1e-6)
    return pd.isna(wanted) is not True and bool(value == wanted)


def _reversed(entry: Contrast) -> Contrast:
    def opposite(value: float | None) -> float | None:
        return None if value is None else -value if entry.kind == "difference" else 1 / max(value, 1e-300)

    def error(of_value: float | None, value: float | None) -> float | None:
        return of_value / value**2 if of_value and value and entry.kind != "difference" else of_value

    assert isinstance(entry.group, tuple)
    return replace(
        entry,
        model_error=error(entry.model_error, entry.model),
        group=entry.group[::-1],
        model=opposite(entry.model),
        raw=opposite(entry.raw),
        estimate=opposite(entry.estimate),
        std_error=error(entry.std_error, entry.estimate),
        lower=opposite(entry.upper),
        upper=opposite(entry.lower),
    )


def also_not_controlled(result: Any, names: Sequence[Label]) -> Any:
    """Any result, with those names added to all the estimates in it."""
    if isinstance(result, Result) and hasattr(result, "not_controlled"):
        changes: Any = {"not_controlled": tuple(dict.fromkeys((*result.not_controlled, *names)))}
        return replace(result, **changes)
    if isinstance(result, Mapping):
        return {key: also_not_controlled(part, names) for key, part in result.items()}
    if not isinstance(result, Result):
        return result
    return replace(
        result,
        **{field.name: also_not_controlled(getattr(result, field.name), names) for field in fields(result)},
    )
