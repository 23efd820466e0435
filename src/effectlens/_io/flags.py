"""What the flags say of a table's rows and of how a model was built. Nothing here loads pandas."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Declared:
    """As it was typed."""

    weights: str | None = None
    counts: str | None = None
    cluster: str | None = None
    time: str | None = None
    exposure: str | None = None
    event: str | None = None
    target_transform: str | None = None
    derived: Sequence[tuple[str, str]] = ()
    one_hot: Sequence[tuple[str, Sequence[str]]] = ()
    missing_codes: Sequence[tuple[str, float | None]] = ()
    seed: int = 0

    @property
    def new_names(self) -> list[str]:
        return [name for name, _ in (*self.derived, *self.one_hot)]

    @property
    def columns(self) -> list[str]:
        """Those that say something of each row."""
        return list(
            filter(None, (self.weights, self.cluster, self.time, self.exposure, self.event, self.counts))
        )
