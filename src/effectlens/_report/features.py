"""One effect's section: its sentences and chart, where it differs, and what analysts will want."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from effectlens._judgement.highlights import Effect
from effectlens._judgement.numbers import is_clear
from effectlens._judgement.thresholds import FRACTION
from effectlens._messages import Message
from effectlens._plots.text import label_text
from effectlens._report.charts import GROUP_LOOKS, REGION_LOOKS, Charts, Part
from effectlens._report.phrases import told_value
from effectlens._report.pictures import Chart
from effectlens._report.sentences import Badge, Narrator, badge_of, hides_rows, is_uneven
from effectlens._report.wording import as_text, listed, name_of, reworded, say
from effectlens._results.contrasts import Contrast, leading, reach_of
from effectlens._results.curve import Curve
from effectlens._results.curve_moves import moves_of
from effectlens._results.diagnosis import FeatureDiagnosis
from effectlens._results.effects import Distribution, find_curve
from effectlens._results.report import Report


@dataclass(frozen=True)
class Exhibit:
    """A chart of groups or regions, with each one's name and sentences."""

    kind: str
    chart: Chart
    caption: Sequence[Message]
    parts: Sequence[tuple[str, Sequence[Message]]]


@dataclass(frozen=True)
class Workings:
    """For analysts."""

    entry: FeatureDiagnosis
    chart: Chart


@dataclass(frozen=True)
class Section:
    effect: Effect
    badge: Badge
    answer: Sequence[Message]
    # The other contrasts that are worth a sentence, and what to bear in mind.
    further: Sequence[Message]
    remarks: Sequence[str]
    chart: Chart | None
    exhibits: Sequence[Exhibit]
    workings: Sequence[Workings]


def group_parts(report: Report, effect: Effect) -> list[Part]:
    """The largest groups of `by`, with the data's curves and contrasts if any group has them."""
    grouped, language = report.grouped, report.language
    if grouped is None or effect.entry is None or effect.feature not in grouped.features:
        return []
    method, output = effect.entry.recommended, effect.output
    models = {
        group: grouped.curve(effect.feature, method, group=group, output=output) for group in grouped.groups
    }
    largest = sorted(models, key=lambda group: -models[group].n_rows)[: len(GROUP_LOOKS)]
    every = report.group_contrasts.entries if report.group_contrasts else ()
    of_feature = (c for c in every if (c.feature, c.output) == (effect.feature, output))
    of_data = [c for c in of_feature if c.estimate is not None and c.move != "missing"]
    parts = []
    for group, look in zip((group for group in models if group in largest), GROUP_LOOKS, strict=False):
        words = {"by": label_text(grouped.by, language), "group": label_text(group, language)}
        name = as_text(say("group_unnamed" if grouped.by is None else "group", **words), language)
        if of_data:
            curve = find_curve(grouped, effect.feature, "reference", output, group)
            parts.append(Part(name, look, curve, [c for c in of_data if c.group == group]))
        else:
            parts.append(Part(name, look, models[group], _moves(models[group], effect)))
    return parts


def whom_parts(report: Report, effect: Effect) -> list[Part]:
    """The regions that the data show, if they are this effect's."""
    found = report.for_whom.regions if report.for_whom else ()
    lead = found[0].contrast if found else None
    if (
        report.for_whom is None
        or lead is None
        or (lead.feature, lead.output) != (effect.feature, effect.output)
    ):
        return []
    parts, place = [], report.for_whom.outputs.index(effect.output)
    for region, look in zip(found, REGION_LOOKS, strict=False):
        shown = [c for c in region.contrasts if c.output == effect.output and c.move != "missing"]
        name = as_text(reworded(region.rule), report.language)
        parts.append(Part(name, look, region.heights(place), [c for c in shown if c.estimate is not None]))
    return parts if all(part.contrasts for part in parts) else []


def _moves(curve: Curve, effect: Effect) -> list[Contrast]:
    base = effect.lead.start if effect.lead and effect.lead.move == "level" else None
    return [contrast for contrast in moves_of(curve, base) if contrast.move != "missing"]


def part_sentences(narrator: Narrator, effect: Effect, part: Part) -> list[Message]:
    """Levels are compared as in the effect's own sentence, so that the parts can be set side by side."""
    if not part.contrasts:
        return [say("too_few")]
    alike = [c for c in part.contrasts if effect.lead and c.move == "level" and c.end == effect.lead.end]
    sentences = (narrator.turns(part.contrasts), narrator.contrast(leading(alike or part.contrasts)))
    return [sentence for sentence in sentences if sentence]


@dataclass
class Sections:
    report: Report
    narrator: Narrator
    charts: Charts

    def section(self, effect: Effect, largest: Contrast | None) -> Section:
        """`largest` is the contrast that leads the ranking."""
        report, narrator = self.report, self.narrator
        effects = report.diagnosis.effects if effect.entry else report.joints
        # So that a flat curve does not look like an effect.
        least = (
            FRACTION * abs(told_value(largest)) * narrator.units.factor
            if largest and largest.kind == "difference"
            else 0.0
        )
        exhibits = (
            [] if effect.is_flat else [self._groups(effect), self._for_whom(effect) or self._regions(effect)]
        )
        shown = [exhibit for exhibit in exhibits if exhibit is not None]
        entries = [part.entry for part in (effect, *effect.members) if part.entry is not None]
        return Section(
            effect,
            badge_of(effect),
            narrator.answer(effect),
            [narrator.contrast(other) for other in _further(effect)],
            list(self._remarks(effect)),
            None if effects is None else self.charts.answer(effect, effects, least),
            shown,
            [Workings(entry, self.charts.every_curve(entry, report.diagnosis.effects)) for entry in entries],
        )

    def _remarks(self, effect: Effect) -> Iterator[str]:
        entry, language = effect.entry, self.report.language
        for part in (effect, *effect.members):
            if part.entry is not None and "expectation_violated" in part.entry.warnings:
                finding = part.entry.finding("expectation_violated").message
                yield say("remark_on", feature=name_of(part.feature, language), sentence=finding)
        if entry is None:
            if len(effect.names) > 1:
                yield say("remark_group", features=listed(effect.names, language))
            return
        if effect.is_flat:
            return
        if effect.lead is not None and effect.lead.on_overlap:
            yield say("remark_overlap")
        if entry.partners:
            yield say(
                "remark_partners",
                feature=name_of(entry.feature, language),
                partners=listed(entry.partners, language),
            )
        if is_uneven(effect) and not hides_rows(effect):
            others = self.narrator.depends_on(effect)
            yield say("remark_depends", columns=listed(others, language)) if others else say("remark_uneven")
        if "association_reversed" in entry.warnings:
            yield say("remark_association")

    def _groups(self, effect: Effect) -> Exhibit | None:
        """Of features that move together, the first is shown alone."""
        caption = [say("leader_alone")] * bool(effect.members)
        effect = next(iter(effect.members), effect)
        grouped, parts = self.report.grouped, group_parts(self.report, effect)
        if grouped is None or not parts:
            return None
        caption += [say("some_groups", shown=len(parts), total=len(grouped.groups))] * (
            len(parts) < len(grouped.groups)
        )
        return self._exhibit("groups", effect, parts, grouped.distribution(effect.feature), caption)

    def _for_whom(self, effect: Effect) -> Exhibit | None:
        found, parts = self.report.for_whom, whom_parts(self.report, effect)
        if found is None or not parts:
            return None
        caption = [
            say("for_whom_caption", columns=listed(found.regions[0].split_features, self.report.language))
        ]
        as_heights = all(
            part.curve not in region.curves for part, region in zip(parts, found.regions, strict=True)
        )
        return self._exhibit("whom", effect, parts, found.distributions[0], caption, as_heights=as_heights)

    def _regions(self, effect: Effect) -> Exhibit | None:
        """Left out where they would repeat the groups, or divide a curve that the data do not bear out."""
        report, regions = self.report, self.report.regions
        if (
            regions is None
            or effect.feature not in regions.features
            or badge_of(effect) in ("differs", "none")
        ):
            return None
        found = regions[effect.feature]
        columns = [name for region in found for name in region.split_features]
        if not columns or (report.grouped is not None and columns[0] == report.grouped.by):
            return None
        curves = [region.curves[regions.outputs.index(effect.output)] for region in found]
        parts = [
            Part(as_text(reworded(region.rule), report.language), look, curve, _moves(curve, effect))
            for region, look, curve in zip(found, REGION_LOOKS, curves, strict=False)
        ]
        caption = [say("regions_caption", columns=listed(columns, report.language))]
        distribution = regions.distributions[regions.features.index(effect.feature)]
        return self._exhibit("regions", effect, parts, distribution, caption)

    def _exhibit(
        self,
        kind: str,
        effect: Effect,
        parts: Sequence[Part],
        distribution: Distribution,
        caption: Sequence[Message],
        *,
        as_heights: bool = False,
    ) -> Exhibit | None:
        if (chart := self.charts.parts(effect, parts, distribution, kind, as_heights=as_heights)) is None:
            return None
        return Exhibit(
            kind, chart, caption, [(part.name, part_sentences(self.narrator, effect, part)) for part in parts]
        )


def _further(effect: Effect) -> list[Contrast]:
    """Each other leg, tail and missing value with an effect, and the highest and lowest common level."""
    shown = [c for c in effect.contrasts if is_clear(c) or (c.estimate is None and not effect.is_flat)]
    levels = sorted(
        (c for c in shown if c.move == "level" and reach_of(c.move, c.rows, c.share)), key=told_value
    )
    has_legs = any(c.move == "leg" for c in shown)
    chosen = [c for c in shown if c.move != "level" and not (has_legs and c.move == "range")]
    return [c for c in chosen + levels[-1:] + levels[:-1][:1] if c != effect.lead]
