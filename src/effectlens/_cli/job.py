"""From a command's flags to the arguments of a public function. Every command loads its inputs here."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain
from typing import Any, TypeVar

import click
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from effectlens._api.together import together
from effectlens._cli.cluster import connected
from effectlens._cli.console import tell
from effectlens._cli.options import DataOptions, StudyOptions, comma_list
from effectlens._data.groups import Grouping, plan_groups
from effectlens._data.intake import is_dask
from effectlens._data.view import DROPPED_LEVEL
from effectlens._errors import InputError, about_model, listing, unknown
from effectlens._io.cluster_dataset import Folder, mapped, spread
from effectlens._io.dataset import Dataset, load_dataset
from effectlens._io.declared import require_once
from effectlens._io.models import labelled_columns, load_model
from effectlens._io.models.levels import match_levels
from effectlens._io.models.targets import model_classes
from effectlens._io.peers import shared_dataset
from effectlens._io.tables.dates import order_is_open, parse_date
from effectlens._io.tables.folder import is_folder
from effectlens._io.tables.labels import find_column, find_columns
from effectlens._io.tables.options import DATE_ORDERS, ReadOptions
from effectlens._io.tables.table import read_table
from effectlens._problem.options import Options
from effectlens._results.contrasts import also_not_controlled

Asked = TypeVar("Asked")


@dataclass(frozen=True)
class Job:
    dataset: Dataset
    study: StudyOptions
    reading: ReadOptions = field(default_factory=ReadOptions)

    def ask(self, function: Callable[..., Asked], entries: Sequence[Any], **settings: Any) -> Asked:
        """Call a public function with the shared options, and tell its notes. No entries mean the default."""
        dataset = self.dataset
        result = function(dataset.model, dataset.X, features=entries or None, **settings, **self.arguments)
        tell((*dataset.notes, *result.notes), settings.get("language", "en"))  # type: ignore[attr-defined]
        return self._with_other_columns(result)

    def entries(
        self,
        features: Sequence[str],
        joints: Sequence[Sequence[str]] = (),
        pairs: Sequence[Sequence[str]] = (),
    ) -> list[Any]:
        """From --feature, --together and --pair."""
        return [
            *self.features(features),
            *(tuple(self.features(pair, "--pair")) for pair in pairs),
            *(together(self.features(members, "--together")) for members in joints),
        ]

    def by_feature(self, flag: str, given: Sequence[tuple[str, Any]], fix: str) -> dict[str, Any]:
        """The values of a flag that may name each feature once."""
        names = self.features([name for name, _ in given], flag)
        require_once(flag, names, fix)
        return {name: value for name, (_, value) in zip(names, given, strict=True)}

    @property
    def arguments(self) -> dict[str, Any]:
        """The keywords that the public functions share."""
        study, columns = self.study, list(self.dataset.X.columns)
        named = (find_column(name, columns) for name in self.reading.categorical)
        arguments = {
            "sample_weight": self.dataset.weights,
            "categorical_features": [name for name in named if name is not None] or None,
            "order": self._orders() or None,
            "output": self._output(),
            "scale": study.scale,
            "engine": study.engine,
            "n_jobs": study.jobs,
            "random_state": study.seed,
            "progress": "auto" if study.progress else False,
        }
        arguments |= self._declarations()
        for role in ("cluster", "time", "exposure", "counts"):
            if (name := getattr(study, role)) is not None:
                table = self.dataset.table
                arguments[role] = table[find_columns([name], list(table.columns), f"--{role}")[0]]
        if study.controls or study.no_controls:
            arguments["controls"] = self.features(study.controls, "--control")
        if study.budget is not None:
            arguments["budget"] = study.budget
        if study.max_rows is not None:
            arguments["max_rows"] = None if study.max_rows == "all" else study.max_rows
        return arguments

    @property
    def y(self) -> Any:
        y, event = self.dataset.y, self.dataset.event
        return y if event is None else (y, event)

    def _declarations(self) -> dict[str, Any]:
        engineered, study = self.dataset.engineered, self.study
        columns = [*self.dataset.X.columns, *engineered.added]

        def in_model(name: str) -> str:
            return find_column(name, columns) or name

        def coded(name: str) -> str:
            target = [] if self.dataset.y is None else [str(self.dataset.y.name)]
            return find_column(name, target) or self.features([name], "--missing-code")[0]

        return {
            "derived": {in_model(name): text for name, text in engineered.derived.items()} or None,
            "one_hot": {name: list(map(in_model, dummies)) for name, dummies in engineered.one_hot.items()}
            or None,
            "missing": {coded(name): code for name, code in study.missing_codes} or None,
            "target_transform": study.target_transform,
            "survival_at": study.survival_at,
        }

    def _with_other_columns(self, result: Asked) -> Asked:
        """The table's columns that never reached the call were not held fixed either."""
        dataset, study = self.dataset, self.study
        target = dataset.y is not None and dataset.y.name
        amounts = (study.weights, study.counts, study.exposure, study.event, target)
        used = [*dataset.X.columns, *(str(name) for name in amounts if name)]
        others = (
            name for name in (*dataset.table.columns, *self.reading.drop) if find_column(name, used) is None
        )
        return also_not_controlled(result, tuple(others))

    def values_of(self, feature: str) -> pd.Series:
        """Some or all, for reading what is typed about it."""
        if (dummies := self.dataset.engineered.one_hot.get(feature)) is not None:
            return pd.Series([DROPPED_LEVEL, *dummies], name=feature)
        # A derived column is refused later, with the names of its sources.
        return self.dataset.in_memory.X.get(feature, pd.Series(name=feature, dtype=float))

    def beside_groups(self, groups: pd.Series | str | None) -> list[str]:
        """The default features. Empty leaves them to the function, which cannot tell `by` by its values."""
        engineered, columns = self.dataset.engineered, list(self.dataset.X.columns)
        if groups is None or isinstance(groups, str) or (grouped := groups.name) not in columns:
            return []
        following = [*engineered.derived, *chain(*engineered.one_hot.values())]
        left_out = {grouped, *(find_column(name, columns) for name in following)}
        return [*(name for name in columns if name not in left_out), *engineered.one_hot]

    def features(self, names: Sequence[str], flag: str = "--feature") -> list[str]:
        """The model's columns and sets of dummies that the user named."""
        engineered = self.dataset.engineered
        columns = list(dict.fromkeys([*self.dataset.X.columns, *engineered.one_hot, *engineered.added]))
        for name in names:
            in_table = find_column(name, list(self.dataset.table.columns))
            if in_table is not None and find_column(name, columns) is None:
                is_target = self.dataset.y is not None and self.dataset.y.name == in_table
                raise InputError(
                    f"{flag} {name!r} is {'the target' if is_target else 'not used by the model'}. The "
                    f"features are {listing(columns)}; --keep COLUMN keeps one that looks like an id."
                )
        return find_columns(names, columns, flag)

    def groups(self, by: str | None, edges: Sequence[str] | None) -> pd.Series | str | None:
        """`by=`, from the table as it was read: the model may see that column recoded, or not at all."""
        if by is None or (by in self.dataset.engineered.one_hot and edges is None):
            return by
        table = self.dataset.table
        (name,) = find_columns([by], list(table.columns), "--by")
        seen, X = self.dataset.in_memory.table[name], self.dataset.in_memory.X
        if edges is None:
            return name if name in X and X[name].equals(seen) else table[name]
        if seen.dtype.kind not in "iufMm":
            raise InputError(f"--by-edges cuts numbers or dates, but {name!r} holds labels. Leave it out.")
        cuts = typed_like(seen, edges, "--by-edges", self.reading.date_order or "mdy")
        # Every interval is kept, as rows outside a sample may fall into any.
        grouping = plan_groups(seen, name, cuts, count=lambda every: np.ones(len(every.labels), np.intp))
        cut = partial(_group_labels, grouping)
        return mapped(table[name], cut, cut(seen.iloc[:0])) if is_dask(table) else cut(seen)

    def expectations(self, stated: Sequence[tuple[str, Any]]) -> dict[str, Any]:
        return self.by_feature("--expect", stated, "Give each column one expectation.")

    def check_refits(self, refits: int) -> None:
        if refits and self.dataset.y is None:
            raise InputError("--refits needs the column that the model predicts. Name it with --target.")
        if refits and not hasattr(self.dataset.model, "get_params"):
            raise InputError(
                f"--refits cannot train a {type(self.dataset.model).__name__} again. Save the scikit-learn "
                "wrapper with skops or pickle, or leave --model out to fit a model here."
            )

    def classes(self) -> dict[Any, Any]:
        """The model's class for each of the table's labels. Empty for a regressor."""
        dataset = self.dataset.in_memory
        classes = model_classes(dataset.model)
        if dataset.y is None or not classes:
            return dict(zip(classes, classes, strict=True))
        return dict(zip(dataset.table[dataset.y.name].tolist(), dataset.y.tolist(), strict=True))

    def class_names(self) -> dict[Any, str] | None:
        """A booster's file numbers its classes. The reader knows them by the table's words."""
        words = {
            shown: label
            for label, shown in self.classes().items()
            if isinstance(label, str) and label != shown
        }
        return words or None

    def _orders(self) -> dict[str, list[Any]]:
        seen, orders = self.dataset.in_memory, {}
        for wanted, texts in self.study.order:
            (name,) = find_columns([wanted], [*seen.table.columns, *seen.engineered.one_hot], "--order")
            if name in orders:
                raise InputError(f"--order names {name!r} twice. Give each column one order.")
            # The model may spell the levels in its own way.
            column = self.values_of(name) if name in seen.X or name not in seen.table else seen.table[name]
            orders[name] = typed_like(column, comma_list(texts), "--order")
        return orders

    def _output(self) -> Any:
        if (wanted := self.study.output) is None:
            return None
        if not (labels := self.classes()):
            return int(wanted) if wanted.isdecimal() else wanted
        if not (matched := match_levels([wanted], list(labels))):
            raise unknown("--class", wanted, labels)
        return labels[matched[wanted]]


def _group_labels(grouping: Grouping, column: pd.Series) -> pd.Series:
    labels = pd.Categorical.from_codes(grouping.codes(column), list(grouping.labels), ordered=True)
    return pd.Series(labels, index=column.index, name=column.name)


def typed_like(
    column: pd.Series, texts: Sequence[str], flag: str, date_order: str | None = None
) -> list[Any]:
    """Values typed on the command line, as the column's numbers, times or levels."""
    readers = {"M": partial(_typed_date, flag, date_order), "m": pd.Timedelta} | dict.fromkeys("iuf", float)
    if column.dtype.kind not in readers:
        levels = match_levels(list(texts), column.dropna().unique().tolist())
        return [levels.get(text, text) for text in texts]
    if column.dtype.kind in "iuf" and any(re.fullmatch(r"0\d\d", text) for text in texts[1:]):
        raise InputError(
            f"Commas separate the values of {flag}, so write 1000 for 1,000; got {listing(texts)}."
        )
    try:
        return [readers[column.dtype.kind](text) for text in texts]
    except InputError:
        raise
    except ValueError as error:
        example = {"M": "2024-01-31", "m": "'2 hours'"}.get(column.dtype.kind, "1234.5")
        raise InputError(
            f"{flag} expects values like those of {column.name!r}, such as {example}; got {listing(texts)}."
        ) from error


def _typed_date(flag: str, order: str | None, text: str) -> pd.Timestamp:
    if not order_is_open(text):
        return pd.Timestamp(text)
    readings = {parse_date(text, candidate) for candidate in ([order] if order else DATE_ORDERS)} - {None}
    if len(readings) > 1:
        raise InputError(
            f"{flag} {text!r} does not show which part is the day. Write 2024-01-31, or use --date-order."
        )
    return pd.Timestamp(next(filter(None, readings), text))


def load_job(
    data: DataOptions,
    study: StudyOptions,
    *,
    features: Sequence[str] = (),
    by: str | None = None,
    by_edges: Sequence[str] | None = None,
    needs_model: bool = True,
) -> Job:
    """Load the model, read the table, and fit a model if there is none.

    The other arguments are only checked, so that a misspelt name does not wait for the fit.
    """
    assert data.source is not None
    if by_edges is not None and by is None:
        raise InputError("--by-edges needs --by, the column to cut.")
    if study.controls and study.no_controls:
        raise InputError("--control and --no-controls contradict each other. Keep one.")
    if study.event is not None and data.model is None and needs_model:
        raise InputError("With --event and no --model, use contrasts, importance or regions.")
    model = None
    if data.model is not None:
        model = load_model(data.model, allow_pickle=data.allow_pickle, trust=data.trust)
    client = folder = None
    if is_folder(data.source):
        if study.event is not None:
            raise InputError("--event reads one file, not a folder. Leave out --event and --target.")
        progress: Any = study.progress and "auto"
        folder = Folder(data.source, data.target, Options(random_state=study.seed, progress=progress))
    if folder or data.scheduler:
        client = click.get_current_context().with_resource(connected(data.scheduler, study.jobs))
    dataset = _load(data, study, model, folder.read_sample if folder else None, features, by)
    if client is not None:
        dataset = folder.widened(dataset, model is not None) if folder else spread(dataset, client)
    return Job(dataset, study, data.reading)


def load_peers(
    data: DataOptions, study: StudyOptions, files: Mapping[str, str], features: Sequence[str]
) -> tuple[Job, dict[str, Any]]:
    """`load_job` for several models, by name. The table is read once."""
    assert data.source is not None
    if is_folder(data.source):
        raise InputError(
            "compare reads one file, not a folder. For a folder, use effectlens.compare with Dask."
        )
    models = {
        name: load_model(file, allow_pickle=data.allow_pickle, trust=data.trust)
        for name, file in files.items()
    }
    verbatim = tuple(name for model in models.values() for name in labelled_columns(model))
    read = cache(partial(read_table, data.source))
    datasets = {}
    for name, model in models.items():
        with about_model(name):
            datasets[name] = _load(
                data, study, model, lambda reading: read(replace(reading, verbatim=verbatim)), features
            )
    dataset, models = shared_dataset(datasets)
    if data.scheduler:
        dataset = spread(
            dataset, click.get_current_context().with_resource(connected(data.scheduler, study.jobs))
        )
    return Job(dataset, study, data.reading), models


def _load(
    data: DataOptions,
    study: StudyOptions,
    model: Any,
    read: Any,
    features: Sequence[str],
    by: str | None = None,
) -> Dataset:
    assert data.source is not None
    with threadpool_limits(study.jobs):
        return load_dataset(
            data.source,
            data.reading,
            target=data.target,
            task=data.task,
            model=model,
            keep=data.keep,
            by=by,
            declared=study,
            features=[*features, *study.controls],
            read=read,
        )
