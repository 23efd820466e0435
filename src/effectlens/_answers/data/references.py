"""Which fit answers for which columns: the main reference, or a further one, made when first needed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from effectlens._answers.data.gaps import Needed, cells_at_gaps, only_rows_with, with_like_gaps
from effectlens._answers.data.reference import Reference
from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._fitting.mean_fit import MeanFit
from effectlens._inference.estimates import Estimates
from effectlens._messages import Message
from effectlens._questions.paths import NumberPath, Path
from effectlens._types import ContrastKind


@dataclass(frozen=True)
class OutputEstimates:
    """What the rows of one group say of one output."""

    fit: MeanFit
    # In the order of the paths. None where a path needed another fit, and that failed.
    estimates: tuple[Estimates | None, ...]


class References:
    """The `refused` columns enter no fit."""

    def __init__(self, main: Reference, refused: Sequence[Column]) -> None:
        self.main, self._refused = main, refused
        # By the reference that each stands in for, and by how it differs from that.
        self._further: dict[tuple[Reference, str, Hashable], Reference] = {}
        # By a path's id, which stays its own while it is kept here: the estimates by group and output.
        self._measured: dict[tuple[int, ContrastKind], tuple[list[dict[int, Estimates]], Path]] = {}
        self._all_missing: dict[tuple[Column, ...], Estimates | None] = {}
        self._like_gaps: dict[Reference, list[set[Column]]] = {}

    def holding(self, moved: Sequence[Column]) -> Reference:
        """The main one or, for columns that are not held fixed for the others, one that has those too."""
        main = self.main
        if not (added := frozenset(moved) - {*main.columns, main.absorbed, *self._refused}):
            return main
        columns = sorted({*main.columns, *added}, key=lambda column: column.position)
        return self._kept(
            (main, "wider", added), lambda: Reference(main.study, main.evidence, columns, main.absorbed)
        )

    def measure(
        self, paths: Sequence[Sequence[Path]], needs: Sequence[Needed], kind: ContrastKind
    ) -> list[list[OutputEstimates | Message]]:
        """By group and output. `paths` is by group too, and `needs` by question."""
        served, keys = defaultdict(list), [(id(path), kind) for path in paths[0]]
        for index, path in enumerate(paths[0]):
            if keys[index] not in self._measured:
                served[self._for_traits(self.holding(path.columns), path.columns)].append(index)
        for serving, indices in served.items():
            by_path = serving.estimates(
                [[each[at] for at in indices] for each in paths], [needs[at] for at in indices], kind
            )
            for index, found in zip(indices, by_path, strict=True):
                self._mend(serving, found, [each[index] for each in paths], needs[index], kind)
                self._measured[keys[index]] = found, paths[0][index]
        return [
            [
                fit
                if isinstance(fit, Message)
                else OutputEstimates(fit, tuple(self._measured[key][0][group].get(output) for key in keys))
                for output, fit in enumerate(fits)
            ]
            for group, fits in enumerate(self.main.fits)
        ]

    def all_missing(self, columns: tuple[Column, ...]) -> Estimates | None:
        """The difference when these go missing at once. For one group and one output."""
        if columns not in self._all_missing:
            path = NumberPath(columns[0], np.empty(0), np.empty(0), with_missing=True, gone_too=columns[1:])
            ((found,),) = self.measure([[path]], [()], "difference")
            cells = found.estimates[0] if isinstance(found, OutputEstimates) else None
            self._all_missing[columns] = cells if cells and np.isfinite(cells.values).all() else None
        return self._all_missing[columns]

    def _kept(self, key: tuple[Reference, str, Hashable], make: Callable[[], Reference]) -> Reference:
        if key not in self._further:
            self._further[key] = make()
        return self._further[key]

    def _for_traits(self, base: Reference, moved: Sequence[Column]) -> Reference:
        """`base`, unless a column is constant within some sets of rows, and needs another fit for that."""
        if sets := base.in_the_way(moved):
            return self._kept((base, "across", sets), partial(_across, base, sets))
        if base.on_link or base.adds_heights or not (fitted := base.fitted(0)):
            return base
        fit = fitted[0][1]
        if fit.link != "logit" or not base.between(moved, 0, fit):
            return base
        # On a logit, the height of a person who always says yes leaves a trait of theirs nothing to move.
        return self._kept(
            (base, "added heights", None),
            lambda: Reference(base.study, base.evidence, base.columns, base.absorbed, adds_heights=True),
        )

    def _mend(
        self,
        base: Reference,
        found: list[dict[int, Estimates]],
        paths: Sequence[Path],
        needed: Needed,
        kind: ContrastKind,
    ) -> None:
        """By group. Where rows that lack a moved column bias its effect, a fit without them gives it."""
        moved = paths[0].columns
        leaning = (fit.leaning_on_gaps for group in range(len(paths)) for _, fit in base.fitted(group))
        if not (gappy := frozenset().union(*leaning) & set(moved)):
            return
        if base not in self._like_gaps:
            self._like_gaps[base] = with_like_gaps(base.columns, base.with_target)
        gappy = gappy.union(*(alike for alike in self._like_gaps[base] if alike & gappy))
        refit = self._kept((base, "without gaps", gappy), partial(_without_gaps, base, gappy))
        # Many columns may have gaps.
        for (_, change, _), other in self._further.items():
            if change == "without gaps" and other is not refit:
                other.release_rows()
        refit = self._for_traits(refit, moved)
        (again,) = refit.estimates([[path] for path in paths], [needed], kind)
        self._mend(refit, again, paths, needed, kind)
        for of_group, anew, path in zip(found, again, paths, strict=True):
            for output in of_group.keys() & anew.keys():
                is_known = ~cells_at_gaps(path, gappy) & ~np.isnan(anew[output].values)
                of_group[output] = anew[output].mixed(of_group[output], is_known)


def _across(base: Reference, sets: Column) -> Reference:
    """With these sets as clusters, and not held fixed."""
    held = [column for column in base.columns if column != sets or base.is_trait(sets)]
    absorbed = None if sets == base.absorbed else base.absorbed
    return Reference(base.study, base.evidence.mapped(partial(_clustered, sets)), held, absorbed)


def _without_gaps(base: Reference, gappy: frozenset[Column]) -> Reference:
    evidence = base.evidence.mapped(partial(only_rows_with, gappy))
    return Reference(base.study, evidence, base.columns, base.absorbed, adds_heights=base.adds_heights)


def _clustered(column: Column, block: Block) -> Block:
    names = pd.util.hash_array(block.points(column)).view(np.intp)
    return block if block.cluster is not None else replace(block, cluster=names)
