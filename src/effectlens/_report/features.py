"""What the page shows of one feature: its pictures, their captions, and its numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from markupsafe import Markup

from effectlens._messages import Message, message
from effectlens._plots.text import label_text
from effectlens._report.pictures import Pictures
from effectlens._report.sentences import Narrator, cancels_out
from effectlens._report.wording import listed, name_of, number_texts, point_texts, say
from effectlens._results.curve import Curve, span_of
from effectlens._results.diagnosis import FeatureDiagnosis
from effectlens._results.report import Report

_MOST_GROUPS = 8
_MOST_TABLE_ROWS = 100
# A flat curve is drawn on at least this share of the largest curve's span.
_LEAST_SPAN = 0.25


@dataclass(frozen=True)
class Exhibit:
    """A picture with its words. `lead` starts a sentence that each of `moves` ends for one group."""

    kind: str
    picture: Markup
    caption: Message
    lead: Message | None = None
    moves: Sequence[tuple[str, Message]] = ()


@dataclass(frozen=True)
class NumberTable:
    headings: list[str]
    rows: list[tuple[str, ...]]


@dataclass(frozen=True)
class Detail:
    entry: FeatureDiagnosis
    sentence: Message
    picture: Markup
    exhibits: list[Exhibit]
    tables: list[NumberTable]


@dataclass
class Detailer:
    report: Report
    narrator: Narrator
    pictures: Pictures
    spans: dict[object, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for entry in self.report.diagnosis.entries:
            span = float(np.nan_to_num(span_of(self.narrator.curve(entry))))
            self.spans[entry.output] = max(self.spans.get(entry.output, 0.0), span)

    def detail(self, entry: FeatureDiagnosis) -> Detail:
        curves = self._curves(entry, entry.recommended, "pd", "ale", "reference")
        sentence, largest = self.narrator.effect(entry), self.spans[entry.output]
        least = largest * _LEAST_SPAN if entry.verdict == "no_effect" or cancels_out(entry) else 0.0
        exhibits = [self._by_group(entry), self._uneven(entry), self._association(entry)]
        return Detail(
            entry,
            sentence,
            self.pictures.feature(self.report.diagnosis, curves, sentence, least),
            [exhibit for exhibit in exhibits if exhibit is not None],
            self._tables(curves),
        )

    def _curves(self, entry: FeatureDiagnosis, *methods: str) -> list[Curve]:
        known = self.report.diagnosis.effects._by_key
        keys = [(entry.feature, method, None, entry.output) for method in dict.fromkeys(methods)]
        return [known[key] for key in keys if key in known]

    def _by_group(self, entry: FeatureDiagnosis) -> Exhibit | None:
        grouped, language = self.report.grouped, self.report.language
        if grouped is None or entry.feature not in grouped.features or entry.verdict == "no_effect":
            return None
        curves = [
            grouped.curve(entry.feature, entry.recommended, group=group, output=entry.output)
            for group in grouped.groups
        ]
        kept = sorted(sorted(range(len(curves)), key=lambda index: -curves[index].n_rows)[:_MOST_GROUPS])
        caption = say("by_caption", by=name_of(grouped.by, language))
        if len(kept) < len(curves):
            some = message("plots.some_groups", shown=len(kept), total=len(curves))
            caption = say("two_sentences", first=caption, second=some)
        curves = [curves[index] for index in kept]
        lead, moves = self.narrator.groups(entry, curves) or (None, [])
        named = [(label_text(curve.group, language), move) for curve, move in moves]
        return Exhibit("by", self.pictures.curves(grouped, curves, caption), caption, lead, named)

    def _uneven(self, entry: FeatureDiagnosis) -> Exhibit | None:
        """Regions if a split holds, and otherwise single rows."""
        if "heterogeneous" not in entry.warnings:
            return None
        regions, language = self.report.regions, self.report.language
        own = regions[entry.feature] if regions is not None and entry.feature in regions.features else []
        if regions is None or len(own) < 2:
            curves, caption = self._curves(entry, "ice"), say("ice_caption")
            return Exhibit(
                "ice", self.pictures.curves(self.report.diagnosis.effects, curves, caption), caption
            )
        columns = listed((name for region in own for name in region.split_features), language)
        caption = say("regions_caption", feature=name_of(entry.feature, language), columns=columns)
        curves = [region.curves[regions.outputs.index(entry.output)] for region in own]
        lead, moves = self.narrator.groups(entry, curves) or (None, [])
        named = [(region.rule, move) for region, (_, move) in zip(own, moves, strict=False)]
        picture = self.pictures.regions(regions, entry.feature, entry.output, caption)
        return Exhibit("regions", picture, caption, lead, named)

    def _association(self, entry: FeatureDiagnosis) -> Exhibit | None:
        if "association_reversed" not in entry.warnings:
            return None
        caption = say("association_caption", feature=name_of(entry.feature, self.report.language))
        curves = self._curves(entry, entry.recommended, "marginal", "observed")
        picture = self.pictures.curves(self.report.diagnosis.effects, curves, caption)
        return Exhibit("association", picture, caption)

    def _tables(self, curves: Sequence[Curve]) -> list[NumberTable]:
        """One for the curves that share their points."""
        sharing: dict[tuple[object, ...], list[Curve]] = {}
        for curve in curves:
            sharing.setdefault(tuple(curve.x.tolist()), []).append(curve)
        return [self._table(own) for points, own in sharing.items() if points]

    def _table(self, curves: Sequence[Curve]) -> NumberTable:
        first, language = curves[0], self.report.language
        points = np.sort(np.argsort(-first.count, kind="stable")[:_MOST_TABLE_ROWS])
        with_missing = first.kind != "category" and any(curve.missing is not None for curve in curves)

        def column(values: np.ndarray, of_missing: float | None) -> np.ndarray:
            return np.append(values[points], [np.nan if of_missing is None else of_missing] * with_missing)

        headings: list[str] = [label_text(first.feature, language)]
        cells = [point_texts(first, points, language) + [label_text(None, language)] * with_missing]
        for curve in curves:
            spread = float(np.ptp(np.nan_to_num(curve.estimate)))
            headings.append(say(f"column_{curve.method}"))
            cells.append(number_texts(column(curve.estimate, curve.missing), 3, spread))
            if curve.std_error is not None:
                headings.append(say("column_error"))
                cells.append(number_texts(column(curve.std_error, None), 3, spread))
        cells.append([f"{rows:,.0f}" for rows in column(first.count, first.n_missing)])
        return NumberTable([*headings, say("column_rows")], list(zip(*cells, strict=True)))
