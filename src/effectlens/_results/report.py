"""The result of `effectlens.report`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from effectlens._messages import text
from effectlens._results.contrasts import Contrasts
from effectlens._results.diagnosis import Diagnosis, RankedEffect
from effectlens._results.effects import Effects
from effectlens._results.explanation import Breakdown
from effectlens._results.importance import Importance
from effectlens._results.interactions import Interactions
from effectlens._results.regions import Regions
from effectlens._results.result import PageResult, Summary
from effectlens._results.score import ModelScore
from effectlens._types import Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(PageResult):
    """All that the page shows. `save("report.html")` writes it.

    Attributes
    ----------
    diagnosis : Diagnosis
    score : ModelScore or None
        None without a target.
    correlated : tuple of tuples
        Groups of features that predict each other, each with its leader first.
    joints, pairs, grouped : Effects or None
        The curves of those groups moving together, of the strongest pairs, and within the groups of `by`.
    joint_contrasts, group_contrasts : Contrasts or None
        The numbers that go with `joints` and with `grouped`.
    joint_effects : tuple of RankedEffect
        The evidence and agreement of each of `joints`.
    interactions : Interactions or None
        Among the features that the page details.
    regions : Regions or None
        Of those whose effect differs much between rows.
    breakdowns : tuple
        Why the model gives a high, a typical and a low prediction, each as the mean of some rows.
    for_whom : Regions or None
        The two regions in which the data show the clearest difference in a leading feature's effect.
    model_name, data_name : str, and str or None
    rows_given : int
        The rows of X, of which `diagnosis.rows_used` were used.
    versions : mapping
        Of the packages that computed it.
    fewest_rows : int or None
        No value is shown that fewer rows back. None in files saved up to 0.2.0, which hold rare levels.
    """

    diagnosis: Diagnosis
    score: ModelScore | None = None
    correlated: tuple[tuple[Label, ...], ...] = ()
    joints: Effects | None = None
    pairs: Effects | None = None
    grouped: Effects | None = None
    interactions: Interactions | None = None
    regions: Regions | None = None
    for_whom: Regions | None = None
    language: str = "en"
    model_name: str
    data_name: str | None = None
    rows_given: int
    weighted: bool = False
    versions: Mapping[str, str]
    notes: tuple[str, ...] = ()
    joint_contrasts: Contrasts | None = None
    joint_effects: tuple[RankedEffect, ...] = ()
    group_contrasts: Contrasts | None = None
    fewest_rows: int | None = None
    breakdowns: tuple[Breakdown, ...] = ()

    @property
    def importance(self) -> Importance:
        """The ranking that the page leads with."""
        return self.diagnosis.importance

    def to_html(self) -> str:
        """The page: one document that needs no other file and no network."""
        # Here, so that importing effectlens loads neither jinja2 nor matplotlib.
        from effectlens._report.page import render

        return render(self)

    def plot(
        self,
        features: Label | Sequence[Label] = None,
        *,
        methods: str | Sequence[str] | None = None,
        output: Label = None,
        ax: "Axes | None" = None,
        language: str | None = None,
    ) -> "Figure":
        """`Diagnosis.plot`, by default in the report's language."""
        language = self.language if language is None else language
        return self.diagnosis.plot(features, methods=methods, output=output, ax=ax, language=language)

    def to_frame(self) -> pd.DataFrame:
        """The columns of `Diagnosis.to_frame`, and each feature's sentence as `summary`."""
        from effectlens._report.sentences import Narrator

        summaries = Narrator(self.diagnosis, self.language, self.interactions, self.joints).summaries()
        return self.diagnosis.to_frame().assign(summary=summaries)

    def _summary_of_top(self, top: int | None) -> Summary:
        summary = self.diagnosis._summary_of_top(top)
        score = "" if self.score is None else f". {self.score.sentence}"
        first, *rest = summary.headline.replace("Diagnosis of", "Report on", 1).split("\n")
        return summary._replace(headline="\n".join([first + score, *rest]), notes=self.notes)

    def _repr_html_(self) -> str:
        # In a frame without the notebook's origin, neither its styles nor its script can reach out.
        title = escape(text("report.kicker", self.language))
        return (
            f'<iframe title="{title}" sandbox="allow-scripts allow-downloads" '
            f'srcdoc="{escape(self.to_html())}" '
            'style="width:100%;height:760px;border:1px solid #d0d5dc;background:#fff"></iframe>'
        )
