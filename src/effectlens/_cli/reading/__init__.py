"""Tables as people save them: bytes, then rows of text, then a header and its columns, then types."""

from effectlens._cli.reading.options import DATE_ORDERS, ReadOptions
from effectlens._cli.reading.table import read_table

__all__ = ["DATE_ORDERS", "ReadOptions", "read_table"]
