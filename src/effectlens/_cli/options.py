"""The flags that commands share. Each decorator hands its flags to the command as one value."""

import csv
import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeAlias

import click

from effectlens._cli.console import repaired
from effectlens._io.flags import Declared
from effectlens._io.tables.options import DATE_ORDERS, ReadOptions, float_or_none
from effectlens._io.tables.target import check_target_early
from effectlens._messages import LANGUAGES

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]


def comma_list(argument: str) -> tuple[str, ...]:
    """Items between commas; one that holds a comma goes in double quotes."""
    line = " ".join(repaired(argument).splitlines())
    return tuple(item.strip() for item in next(csv.reader([line], skipinitialspace=True), []))


def _row_limit(argument: str) -> int | str:
    if argument in ("all", "auto"):
        return argument
    if not argument.isdecimal() or int(argument) < 1:
        raise click.BadParameter(f"expected a number of rows, 'all' or 'auto', got {argument!r}.")
    return int(argument)


def _top(argument: str) -> int:
    if argument != "all" and (not argument.isdecimal() or int(argument) < 1):
        raise click.BadParameter(f"expected a number of entries or 'all', got {argument!r}.")
    return sys.maxsize if argument == "all" else int(argument)


def text_option(*names: str, metavar: str, help: str, **settings: Any) -> Decorator:
    """A flag whose value is a name or other text, as opposed to a path."""
    return click.option(*names, type=repaired, metavar=metavar, help=help, **settings)


def _repeated(*names: str, metavar: str, help: str) -> Decorator:
    return text_option(*names, metavar=metavar, help=f"{help} Repeatable.", multiple=True)


def setting_option(*names: str, metavar: str, help: str) -> Decorator:
    """A repeatable flag with two values, the first of which is a column."""
    return text_option(*names, metavar=metavar, help=f"{help} Repeatable.", nargs=2, multiple=True)


def _bundle(kind: type, name: str, *parameters: Decorator) -> Decorator:
    """Add the parameters to a command, which receives them as one `kind` under `name`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def bundled(**given: Any) -> Any:
            settings = {field.name: given.pop(field.name) for field in fields(kind) if field.name in given}
            return command(**given, **{name: kind(**settings)})

        decorated: Callable[..., Any] = bundled
        for parameter in reversed(parameters):
            decorated = parameter(decorated)
        return decorated

    return decorate


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """The table, its target and the model."""

    source: str | None
    reading: ReadOptions
    target: str | None = None
    task: str | None = None
    model: str | None = None
    allow_pickle: bool = False
    trust: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    scheduler: str | None = None

    @property
    def name(self) -> str | None:
        """Of the table, for a page."""
        return None if self.source in (None, "-") else repaired(Path(str(self.source)).name)

    @property
    def files(self) -> tuple[str | None, ...]:
        return self.source, self.model

    def __post_init__(self) -> None:
        # Here, so that no command waits for the heavy imports to refuse a typing error.
        if self.source is not None and self.target is not None:
            check_target_early(self.source, self.target, self.reading)


@dataclass(frozen=True, kw_only=True)
class StudyOptions(Declared):
    """The options that the public functions share."""

    order: tuple[tuple[str, str], ...] = ()
    output: str | None = None
    scale: str = "response"
    # None leaves it to the function.
    max_rows: int | str | None = None
    engine: str = "auto"
    jobs: int | None = None
    progress: bool = True
    controls: tuple[str, ...] = ()
    no_controls: bool = False
    budget: int | None = None
    survival_at: float | None = None


def _code(argument: str) -> float | None:
    code = float_or_none(argument)
    if code is None and argument.lower() != "none":
        raise click.BadParameter(f"expected a number, or none; got {argument!r}.")
    return code


TRANSFORMS = ("log", "log1p", "log10", "log2", "sqrt")
_model_options = (
    text_option("--exposure", metavar="COL", help="The target counts over this; the model gives a rate."),
    click.option(
        "--target-transform", type=click.Choice(TRANSFORMS), help="The model predicts that of the target."
    ),
    setting_option(
        "--derive", "derived", metavar="COL EXPRESSION", help='A column computed from others, as in "age^2".'
    ),
    click.option(
        "--one-hot",
        type=(repaired, comma_list),
        multiple=True,
        metavar="NAME COL,COL,...",
        help="Dummies of one category; * ends a prefix. Repeatable.",
    ),
    click.option(
        "--missing-code",
        "missing_codes",
        type=(repaired, _code),
        multiple=True,
        metavar="COL CODE",
        help="A number that the model takes for missing, or none. Repeatable.",
    ),
    text_option("--event", metavar="COL", help="1 if the target's time ended in an event, 0 if censored."),
    click.option("--survival-at", type=float, metavar="TIME", help="Show the chance of no event by then."),
)


_reading_options = _bundle(
    ReadOptions,
    "reading",
    _repeated("--categorical", metavar="COL", help="Read a column as labels."),
    _repeated("--drop", metavar="COL", help="Leave a column out."),
    text_option("--encoding", metavar="NAME", help="The text's encoding, if the guess is wrong."),
    text_option("--sep", metavar="CHAR", help="The separator: one character, tab or space."),
    text_option("--decimal", metavar="[.|,]", help="The decimal mark."),
    click.option("--header-row", type=int, metavar="N", help="The row of names, from 1; 0 for none."),
    click.option(
        "--skip-row", "skip_rows", type=int, multiple=True, metavar="N", help="Leave a row out. Repeatable."
    ),
    text_option("--sheet", metavar="NAME", help="A workbook's sheet, by name or position."),
    click.option("--date-order", type=click.Choice(DATE_ORDERS), help="For dates like 01/02/2024."),
    _repeated("--missing", metavar="TEXT", help="Another spelling of missing."),
    _repeated("--not-missing", metavar="TEXT", help="Keep NA or null as a level."),
)


scheduler_option = click.option(
    "--scheduler",
    is_flag=False,
    flag_value="local",
    metavar="ADDRESS",
    help="Run on this Dask cluster. With no address, or for a folder of Parquet files: on local workers.",
)


def data_options(source: Decorator | None = None, *, with_model: bool = True) -> Decorator:
    """Gives the command `data: DataOptions`. `source` replaces the DATA argument, under the name "source"."""
    model = click.option("--model", metavar="FILE", help="A saved model. Without one, a model is fitted.")
    bundle = _bundle(
        DataOptions,
        "data",
        source or click.argument("source", metavar="DATA"),
        text_option("--target", metavar="COL", help="The column to predict. Optional with --model."),
        *([model] if with_model else []),
        click.option(
            "--task",
            type=click.Choice(["regression", "classification"]),
            help="If the target leaves it open.",
        ),
        click.option("--allow-pickle", is_flag=True, help="Load a pickle or joblib model, running its code."),
        _repeated("--trust", metavar="TYPE", help="Trust a type in a skops model."),
        _repeated("--keep", metavar="COL", help="Keep a column that looks like an id."),
        scheduler_option,
    )

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        earlier = len(getattr(command, "__click_params__", ()))
        decorated: Any = _reading_options(bundle(command))
        # Click lists them last to first, and --target should come before the rarer flags.
        flags = decorated.__click_params__
        reading = {field.name for field in fields(ReadOptions)}
        flags[earlier:] = sorted(flags[earlier:], key=lambda flag: flag.name not in reading)
        return decorated

    return decorate


seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="For samples and fits (0)."
)
jobs_option = click.option("--jobs", type=click.IntRange(1), metavar="N", help="Threads (all cores).")

# Gives the command `study: StudyOptions`.
study_options = _bundle(
    StudyOptions,
    "study",
    _repeated("--control", "controls", metavar="COL", help="Hold only these columns fixed in the data."),
    click.option("--no-controls", is_flag=True, help="Hold no column fixed in the data."),
    text_option("--cluster", metavar="COL", help="Rows with one value of it are not independent."),
    text_option("--time", metavar="COL", help="Orders the rows; neighbours are not independent."),
    text_option("--counts", metavar="COL", help="Each row stands for that many rows."),
    text_option("--weights", metavar="COL", help="A column of row weights."),
    setting_option("--order", metavar="COL A,B,...", help="A category's levels in order."),
    *_model_options,
    text_option("--class", "output", metavar="LABEL", help="Explain only this class, or this output."),
    click.option(
        "--scale",
        type=click.Choice(["response", "link"]),
        default="response",
        help="Probabilities and predictions (the default), or log-odds and raw margins.",
    ),
    click.option("--max-rows", type=_row_limit, metavar="N|all|auto", help="Use a seeded sample of rows."),
    click.option(
        "--budget",
        type=click.IntRange(1),
        metavar="N",
        help="The most rows to pass to a model that is not a tree.",
    ),
    click.option(
        "--engine",
        type=click.Choice(["auto", "tree", "predict"]),
        default="auto",
        help="Changes the speed, never the answer.",
    ),
    seed_option,
    jobs_option,
    click.option("--progress/--no-progress", default=True, help="A bar on stderr during long work."),
)


tolerance_option = click.option(
    "--tolerance",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.2,
    metavar="SHARE",
    help="How close to the true size a reliable curve is (0.2).",
)


def _expectation(argument: str) -> str | tuple[str, float]:
    direction, colon, size = argument.lower().partition(":")
    if direction not in ("increasing", "decreasing", "flat"):
        raise click.BadParameter(f"expected increasing, decreasing or flat, got {argument!r}.")
    allowed = float_or_none(size)
    if colon and (allowed is None or allowed < 0):
        raise click.BadParameter(f"expected a size from 0 up in the prediction's units, got {size!r}.")
    return direction if allowed is None else (direction, allowed)


expect_option = click.option(
    "--expect",
    type=(repaired, _expectation),
    multiple=True,
    metavar="COL SHAPE",
    help="Check that a curve is increasing, decreasing or flat; flat:50 allows 50 the wrong way. Repeatable.",
)
together_option = click.option(
    "--together",
    "joints",
    type=comma_list,
    multiple=True,
    metavar="COL,COL,...",
    help="Features that move as one, led by the first. Repeatable.",
)
kind_option = click.option(
    "--kind",
    type=click.Choice(["difference", "ratio", "odds_ratio"]),
    default="difference",
    help="A difference (the default), a ratio of means, or of odds.",
)
feature_option = _repeated("--feature", "features", metavar="COL", help="A feature to explain (all).")
pair_option = setting_option("--pair", "pairs", metavar="COL COL", help="Two features at once.")
refits_option = click.option(
    "--refits",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Fit the model N more times, to see how much the curves move.",
)
level_option = click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    metavar="SHARE",
    help="Of the intervals (0.95).",
)
top_option = click.option(
    "--top", type=_top, default="15", metavar="N|all", help="Print the N that matter most (15)."
)
language_option = click.option(
    "--language", type=click.Choice(LANGUAGES), default="en", help="English (the default) or Japanese."
)


def method_option(*methods: str) -> Decorator:
    return click.option(
        "--method",
        "methods",
        type=click.Choice(methods, case_sensitive=False),
        multiple=True,
        default=("pd", "ale"),
        help="A curve to compute (pd and ale). Repeatable.",
    )


def by_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the command `by` and `by_edges`."""
    by = text_option("--by", metavar="COL", help="Answer within each group of this column.")
    edges = click.option(
        "--by-edges", type=comma_list, metavar="A,B,...", help="Where to cut that column (its quartiles)."
    )
    return by(edges(command))


def destination_option(help: str, default: str | None = None) -> Decorator:
    """Gives the command `destination`."""
    return click.option("-o", "--output", "destination", metavar="FILE", default=default, help=help)


also_saved_option = destination_option("Also save as .csv, .json, .png, .svg or .pdf; - prints CSV.")
