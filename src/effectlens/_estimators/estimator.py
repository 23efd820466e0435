"""What an estimator is, and how its numbers become curves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import FeaturePlan
from effectlens._engines.engine import Engine
from effectlens._estimators.coverage import Coverage
from effectlens._results.curve import Curve, as_positions
from effectlens._types import Floats, Label, Quantity


class Estimator(Protocol):
    """Holds its part of the plan and no rows, so that it can be sent to wherever a block is."""

    @property
    def costs(self) -> list[float]:
        """For each partial, about how many predictions per row it takes. Drives the progress bar."""

    def partials(self, block: Block, engine: Engine) -> Iterator[Any]:
        """The block's sums. Each has a `merge(other)`."""

    def finish(self, partials: list[Any], maker: "CurveMaker") -> Iterator[Curve]: ...


@dataclass(frozen=True)
class CurveMaker:
    """Fills in what all curves share."""

    groups: tuple[Label, ...]
    outputs: tuple[Label, ...]
    quantity: Quantity
    # By column position.
    coverage: Mapping[int, Coverage]
    target: Label = None

    def curves(
        self, plan: FeaturePlan, method: str, group: int, per_output: Mapping[str, Any], **shared: Any
    ) -> Iterator[Curve]:
        """`each_output` for one feature."""
        coverage = self.coverage[plan.column.position]
        return self.each_output(
            group,
            per_output,
            feature=plan.name,
            method=method,
            kind=plan.column.kind,
            n_rows=int(coverage.n_rows[group]),
            n_missing=int(coverage.n_missing[group]),
            central_range=_central_range(plan, group),
            **shared,
        )

    def each_output(self, group: int, per_output: Mapping[str, Any], **shared: Any) -> Iterator[Curve]:
        """A curve per output. The arrays in `per_output` have the outputs on their last axis."""
        label = self.groups[group] if self.groups else None
        for index, output in enumerate(self.outputs):
            numbers = {name: values[..., index] for name, values in per_output.items() if values is not None}
            if "missing" in numbers:
                numbers["missing"] = float(numbers["missing"]) if np.isfinite(numbers["missing"]) else None
            yield Curve(
                group=label, output=output, quantity=self.quantity, target=self.target, **shared, **numbers
            )


def shown(plan: FeaturePlan, points: Floats) -> Any:
    """Points as a curve's x, where they need not be values that the column can hold."""
    return points if plan.column.kind == "number" else plan.column.display(points)


def _central_range(plan: FeaturePlan, group: int) -> tuple[float, float] | None:
    if np.isnan(plan.central[group]).any():
        return None
    low, high = as_positions(shown(plan, plan.central[group]))
    return float(low), float(high)


def missing_level(plan: FeaturePlan, estimate: Floats) -> Floats | None:
    """From a categorical curve (points x outputs), the values of the missing level if it is shown."""
    labels = plan.column.display(plan.grid).tolist()
    return estimate[labels.index(None)] if None in labels else None
