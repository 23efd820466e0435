"""Why the model gives a high, a typical and a low prediction: three waterfalls on one scale."""

from dataclasses import dataclass

from effectlens._messages import Message
from effectlens._report.units import Units
from effectlens._report.wording import say
from effectlens._results.explanation import Line
from effectlens._results.report import Report


@dataclass(frozen=True)
class Waterfall:
    heading: Message
    caption: Message
    # With the left end and the width of each bar, in percent.
    bars: list[tuple[Line, float, float]]


def waterfalls(report: Report, units: Units) -> list[Waterfall]:
    cases = [breakdown.lines(report.language, units.factor != 1) for breakdown in report.breakdowns]
    ends = [line.end for lines in cases for line in lines]
    low = min(ends, default=0.0)
    scale = 100 / (max(ends, default=0.0) - low or 1.0)
    return [
        Waterfall(
            say(f"why_{name}"),
            units.axis("why", breakdown.output),
            [
                (line, scale * (min(line.start, line.end) - low), scale * abs(line.end - line.start))
                for line in lines
            ],
        )
        for name, breakdown, lines in zip(("high", "typical", "low"), report.breakdowns, cases, strict=False)
    ]
