"""A study whose engine takes few rows at a time, as it would those of a large table."""

from effectlens._api.preparing import prepare
from effectlens._problem.options import Options


def in_blocks(rows, model, X, features=None, *, by=None, **options):
    study = prepare(model, X, features, Options(**options), by=by, combined=True)
    study.engine.block_rows = rows
    return study
