"""One reference from start to end: fit on a sample, sum all the rows' residuals, and correct any question."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from effectlens._answers.data.correction import Correction
from effectlens._answers.data.ends import unseen_cells, with_open_ends, withheld
from effectlens._answers.data.few_events import with_unseen_events
from effectlens._answers.data.fitted_rows import FittedRows, ResidualSums
from effectlens._answers.data.fitting import fit_reference
from effectlens._answers.data.gaps import Needed
from effectlens._answers.data.plug_in import MOVED_ROWS, plug_in, sampled_layers, sampling_rates
from effectlens._answers.data.summing import Summing, as_fitted
from effectlens._data.block import Block, group_rows
from effectlens._data.columns import Column
from effectlens._data.numbering import counts_off, names_sets, numbered_traits
from effectlens._data.units import is_constant_within
from effectlens._fitting.mean_fit import MeanFit
from effectlens._fitting.runs import runs_smoothly
from effectlens._fitting.terms import Term
from effectlens._inference.estimates import Estimates, adding_to_zero
from effectlens._problem.row_set import RowSet
from effectlens._problem.study import Study
from effectlens._questions.overlap import Traits
from effectlens._questions.paths import Path
from effectlens._types import Bools, ContrastKind, Label
from effectlens._yardsticks import ROWS_FOR_FIT

# Of the fit's SD: a column with less effect confounds no other.
_SLIGHT = 0.05


class Reference:
    """Fitted once, it answers for any paths. The levels of `absorbed` are held fixed beside the `columns`.

    With `adds_heights`, sets of tied rows add to the mean itself.
    """

    def __init__(
        self,
        study: Study,
        evidence: RowSet,
        columns: Sequence[Column],
        absorbed: Column | None = None,
        *,
        adds_heights: bool = False,
    ) -> None:
        self.study, self.evidence, self.columns = study, evidence, tuple(columns)
        self.adds_heights = adds_heights
        self._every_row = as_fitted(evidence.rows, study.predictor.back)
        self.rows = list(group_rows(evidence.rows))
        found = fit_reference(study, self._every_row, columns, absorbed, adds_heights=adds_heights)
        self.units, self.structure, self.absorbed = found.units, found.structure, found.absorbed
        self.samples, self.fits = found.samples, found.by_group
        self.on_link = study.predictor.footing in ("log", "log-odds")
        # By the rows that count, then by group and output.
        self._sums: dict[Needed, dict[tuple[int, int], ResidualSums]] = {}
        self._corrections: dict[Any, Correction] = {}
        self._fitted: dict[tuple[int, int], FittedRows] = {}
        self._between: dict[tuple[Any, ...], tuple[int, ...]] = {}
        self._fitted_on: Block | None = None
        self._designs = {key: made for key, made in found.designs.items() if made.block is self.rows[key[0]]}

    @property
    def held(self) -> tuple[Label, ...]:
        columns = {*self.columns, *filter(None, [self.absorbed])}
        return tuple(column.name for column in sorted(columns, key=lambda column: column.position))

    @property
    def with_target(self) -> Block:
        """The rows of all groups that have one."""
        return self._every_row.with_target()

    def fitted(self, group: int) -> list[tuple[int, MeanFit]]:
        """The outputs that have a fit."""
        return [(output, fit) for output, fit in enumerate(self.fits[group]) if isinstance(fit, MeanFit)]

    def terms(self, group: int) -> list[Term]:
        """The columns' own, which all the outputs share."""
        return [term for _, fit in self.fitted(group)[:1] for term in fit.terms if term.role == "column"]

    @cached_property
    def traits(self) -> list[Traits]:
        """By group."""
        return [Traits.of(self.terms(group), rows) for group, rows in enumerate(self.rows)]

    @cached_property
    def incomplete(self) -> frozenset[int]:
        """The positions of the columns that are missing or pooled in some rows, and matter to the target."""
        return frozenset(
            term.column.position
            for group, rows in enumerate(map(Block.with_target, self.rows))
            for _, fit in self.fitted(group)
            for term, amplitude in zip(fit.terms, fit.amplitudes, strict=False)
            if amplitude > _SLIGHT * fit.spread
            and term.role == "column"
            and not fit.holds([term.column], rows).all()
        )

    def holds(self, columns: Collection[Column], rows: Block) -> Bools:
        """In the fit of each row's group."""
        known, groups = rows.having(columns), rows.group_codes()
        for group in range(len(self.fits)):
            for _, fit in self.fitted(group)[:1]:
                known &= (groups != group) | fit.holds(columns, rows)
        return known

    def between(self, moved: Sequence[Column], group: int, fit: MeanFit) -> tuple[int, ...]:
        """The fit's terms of many levels, within each of which one of these columns is constant."""
        if (key := (id(fit), *moved)) not in self._between:
            self._between[key] = self._find_between(moved, self.samples[group], fit)
        return self._between[key]

    @staticmethod
    def _find_between(moved: Sequence[Column], rows: Block, fit: MeanFit) -> tuple[int, ...]:
        positions = {column.position for column in moved}
        return tuple(
            index
            for index, term in enumerate(fit.terms)
            if term.marks_sets and term.column.position not in positions
            if any(is_constant_within(rows.points(column), term.points(rows)) for column in moved)
        )

    def runs_with_walk(self, moved: Sequence[Column]) -> bool:
        """Whether the fit has a walk, and one of these changes as slowly."""
        return self.structure.wanders and any(
            runs_smoothly(column, self.structure.clock, self.samples[0]) for column in moved
        )

    def as_slow_as(self, moved: Sequence[Column], fit: MeanFit) -> list[int]:
        """The fit's walk and heights that could stand in for one of these, and are not its own."""
        if self.with_heights.intersection(moved):
            return []
        walks = [
            at for at, term in enumerate(fit.terms) if term.role == "clock" and self.runs_with_walk(moved)
        ]
        return [*walks, *self.between(moved, 0, fit)]

    def is_absorbed(self, moved: Sequence[Column]) -> bool:
        absorbed, rows = self.absorbed, self.with_target
        return absorbed is not None and any(
            is_constant_within(rows.points(column), rows.points(absorbed), 1) for column in moved
        )

    @property
    def too_many(self) -> tuple[Column, ...]:
        """A second column of sets, beside the absorbed one, if the fit has no room for its heights."""
        terms = (term for _, fit in self.fitted(0) for term in fit.terms)
        lacks_heights = self.absorbed is not None and all(term.role != "ties" for term in terms)
        return self.structure.crossed if lacks_heights and len(self.structure.crossed) == 1 else ()

    @cached_property
    def labels(self) -> set[Column]:
        """The numbers that name sets with heights. All that sets those apart is their effect."""
        ties = {term.ties for _, fit in self.fitted(0) for term in fit.terms if term.role == "ties"}
        return {each[0] for each in ties if len(each) == 1 and names_sets(each[0], self.samples[0])}

    @property
    def with_heights(self) -> set[Column]:
        """The labels and the dates whose effect is more than their curve: a height for each set or phase."""
        cycles = (term for _, fit in self.fitted(0) for term in fit.terms if term.role == "cycle")
        return self.labels.union(*(term.ties for term in cycles))

    def is_trait(self, column: Column) -> bool:
        """Whether an absorbed column measures its sets, as a town's income does, and is not their name."""
        return column in self.columns and not counts_off(column, self._every_row)

    @cached_property
    def _numberings(self) -> dict[Column, Column]:
        return numbered_traits(self.columns, self.with_target)

    def in_the_way(self, moved: Sequence[Column]) -> Column | None:
        """The column that would hide these if it were held fixed. Its sets of rows are their clusters."""
        if self.is_absorbed(moved):
            return self.absorbed
        names = (self._numberings.get(column) for column in moved)
        return next((name for name in names if name is not None and name not in moved), None)

    def estimates(
        self, paths: Sequence[Sequence[Path]], needs: Sequence[Needed], kind: ContrastKind
    ) -> list[list[dict[int, Estimates]]]:
        """By path, group and output. `paths` is by group first, and `needs` by path."""
        self._sum_residuals(needs)
        by_group = [self._of_group(group, each, needs, kind) for group, each in enumerate(paths)]
        return [
            [{output: cells[place] for output, cells in each.items()} for each in by_group]
            for place in range(len(needs))
        ]

    def release_rows(self) -> None:
        """What it keeps of them is as large as the design."""
        self._fitted, self._corrections = {}, {}

    def _of_group(
        self, group: int, paths: Sequence[Path], needs: Sequence[Needed], kind: ContrastKind
    ) -> dict[int, list[Estimates]]:
        """By output, for each path."""
        rows, seed = self.rows[group], self.study.options.second_seed + 1
        found: dict[int, list[Estimates]] = {output: [] for output, _ in self.fitted(group)}
        if not found:
            return found
        rates, moving = [sampling_rates(path, rows) for path in paths], rows
        if rows.n_rows > MOVED_ROWS:
            is_moving = np.zeros(rows.n_rows, dtype=bool)
            for path, rate in zip(paths, rates, strict=True):
                # Neither changes which rows move.
                for layer in sampled_layers(replace(path, joint=None, overlap=None), rate, rows, seed):
                    is_moving[layer.rows] = True
            moving = rows.take(np.flatnonzero(is_moving))
        layers = [
            list(sampled_layers(path, rate, moving, seed)) for path, rate in zip(paths, rates, strict=True)
        ]
        for output in found:
            fitted = self.on_rows(group, output, moving)
            for path, moves, needed in zip(paths, layers, needs, strict=True):
                between = self.between(path.columns, group, fitted.fit)
                effects = plug_in(fitted, path, moves, fitted.fit.holds(needed, moving), kind, self.on_link)
                cells = self.correction(fitted, group, output, needed, between).estimates(effects)
                if path.column in self.structure.restarts:
                    stacked = self.correction(fitted, group, output, needed, between, is_stacked=True)
                    cells = stacked.estimates(effects).or_else(cells)
                if in_units := kind == "difference" and not self.on_link:
                    cells = with_unseen_events(cells, path, rows, output)
                cells = with_open_ends(cells, path, rows, output if in_units else None)
                found[output].append(
                    withheld(cells, unseen_cells(path, rows), path, self.spread(fitted.fit, kind))
                )
        if moving is not rows:
            self._fitted = {}
        classes = self.study.predictor.adapter.classes or ()
        if kind == "difference" and not self.on_link and len(found) == len(classes) > 2:
            by_path = [adding_to_zero(each) for each in zip(*found.values(), strict=True)]
            return {output: [each[output] for each in by_path] for output in found}
        return found

    def spread(self, fit: MeanFit, kind: ContrastKind) -> float:
        """On the scale of the cells."""
        return fit.spread if self.on_link or kind != "difference" else fit.mean_spread

    def on_rows(self, group: int, output: int, rows: Block) -> FittedRows:
        """The latest is kept, since a small table's sums and moves are of the same rows."""
        if (fitted := self._fitted.get((group, output))) is None or self._fitted_on is not rows:
            fit, y = self.fits[group][output], as_fitted(rows, self.study.predictor.back).y
            assert isinstance(fit, MeanFit) and y is not None
            made = self._designs.pop((group, output), None)
            design = made if made is not None and made.block is rows else fit.design(rows)
            fitted = FittedRows(fit, design, self.units, y[:, output])
            self._fitted, self._fitted_on = {(group, output): fitted}, rows
        return fitted

    def correction(
        self,
        fitted: FittedRows,
        group: int,
        output: int,
        needed: Needed = (),
        between: tuple[int, ...] = (),
        *,
        is_stacked: bool = False,
    ) -> Correction:
        key = group, output, needed, between, is_stacked
        if key not in self._corrections:
            sums = self._residual_sums(fitted, group, output, needed)
            if sums.rows.values < ROWS_FOR_FIT:
                sums = self._residual_sums(fitted, group, output, ())
            # Each holds a square matrix of all the coefficients.
            kept = {other: made for other, made in self._corrections.items() if other[:2] == key[:2]}
            self._corrections = kept | {
                key: Correction(fitted.fit, fitted.design, sums, self.units, between, is_stacked=is_stacked)
            }
        return self._corrections[key]

    @property
    def _is_small(self) -> bool:
        return self.study.is_in_memory and all(rows.n_rows <= MOVED_ROWS for rows in self.rows)

    def _residual_sums(self, fitted: FittedRows, group: int, output: int, needed: Needed) -> ResidualSums:
        if self._is_small:
            return fitted.residual_sums(fitted.fit.holds(needed, fitted.block))
        return self._sums[needed][group, output]

    def _sum_residuals(self, needs: Sequence[Needed]) -> None:
        """In one pass over all the rows."""
        subsets = [needed for needed in dict.fromkeys([(), *needs]) if needed not in self._sums]
        fits = {(group, output): fit for group in range(len(self.rows)) for output, fit in self.fitted(group)}
        if self._is_small or not subsets or not fits:
            return
        study, work = self.study, Summing(self.units, fits, subsets, self.study.predictor.back, self.absorbed)
        # An absorbed level's rows must be in one block.
        if self.absorbed is not None and study.is_in_memory:
            sums = iter(work(self.evidence.rows, study.engine, lambda share: None))
        else:
            sums = iter(self.evidence.executor.reduce(work, study.engine, study.options.progress))
        for key in fits:
            for needed in subsets:
                self._sums.setdefault(needed, {})[key] = next(sums)
