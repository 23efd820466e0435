"""The entry point: the list of commands, and every failure as one message and an exit code."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from effectlens._cli import commands, report
from effectlens._cli.benchmark import benchmark
from effectlens._cli.compare import compare
from effectlens._cli.console import emit, is_closed_pipe, tell, use_unicode
from effectlens._cli.contrasts import contrasts
from effectlens._cli.explain import explain
from effectlens._cli.importance import importance
from effectlens._cli.what_if import what_if
from effectlens._errors import EffectLensError, with_flags
from effectlens._progress import WITH_FLAGS
from effectlens._version import __version__

_BAD_INPUT, _INTERRUPTED = 2, 130
_PRINTED_BY_CLICK = {"-h", "--help", "--version"}


@click.group(
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit codes: 0 done, 1 --fail-on met, 2 bad input.",
)
@click.version_option(__version__, message="effectlens %(version)s")
@click.pass_context
def cli(context: click.Context) -> None:
    """Feature-effect curves for tabular models, and which curve to trust.

    DATA is a CSV, TSV, Excel or Parquet file, a folder of Parquet files, or - for standard input.
    Start with: effectlens demo
    """
    if context.invoked_subcommand is None:
        emit(context.get_help())


cli.add_command(report.demo)
cli.add_command(report.report)
cli.add_command(importance)
cli.add_command(contrasts)
cli.add_command(commands.effects)
cli.add_command(commands.diagnose)
cli.add_command(commands.interactions)
cli.add_command(commands.regions)
cli.add_command(compare)
cli.add_command(explain)
cli.add_command(what_if)
cli.add_command(benchmark)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code. A command may return a code of its own."""
    try:
        with warnings.catch_warnings(), cli.make_context("effectlens", list(arguments)) as context:
            warnings.showwarning = _show_warning
            return cli.invoke(context) or 0
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except KeyboardInterrupt:
        tell("Interrupted.")
        return _INTERRUPTED
    except click.UsageError as error:
        command = "effectlens" if error.ctx is None else error.ctx.command_path
        tell(f"Error: {error.format_message()} See {command} --help.")
    except EffectLensError as error:
        tell(f"Error: {with_flags(error)}")
    except OSError as error:
        if is_closed_pipe(error) and _PRINTED_BY_CLICK.intersection(arguments):
            # Writing again quiets the stream.
            emit("")
            return 0
        tell(f"Error: {error}.")
    except MemoryError:
        tell("Error: Out of memory. Use fewer rows with --max-rows, or fewer columns with --drop.")
    except Exception as error:
        if os.environ.get("EFFECTLENS_DEBUG"):
            raise
        # Python's own exit code, 1, would read as "--fail-on met".
        tell(
            f"Error: effectlens failed unexpectedly ({type(error).__name__}: {error}). "
            "Set EFFECTLENS_DEBUG=1 to see where."
        )
    return _BAD_INPUT


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"Warning: {with_flags(message)}")


def main() -> NoReturn:
    WITH_FLAGS.set(True)
    use_unicode()
    # The libraries bring very many objects that live to the end. Python would search them over and over.
    gc.set_threshold(50_000)
    # Read when a model's library loads. Threads that spin while they wait are slow on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    code = run(sys.argv[1:])
    gc.freeze()
    if code == _INTERRUPTED:
        # An ordinary exit would wait for threads that are in the middle of a fit.
        os._exit(code)
    sys.exit(code)
