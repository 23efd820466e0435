"""Estimates with all that their covariance needs."""

from dataclasses import dataclass, fields, replace

import numpy as np

from effectlens._moments import ratio
from effectlens._types import Floats


@dataclass(frozen=True)
class Estimates:
    """Some linear combinations of a path's cells, with all that their covariance needs."""

    values: Floats
    # Batches x estimates: each batch's part in the correction's error, and in the plug-in's.
    from_noise: Floats
    from_rows: Floats
    # Estimates x estimates: the correction's covariance if the noise is as the link implies, and the prior's.
    expected: Floats
    unidentified: Floats
    # How far the values are from those under the prior that the errors assume.
    lean: Floats
    freedom: float
    rows: float

    def combined(self, weights: Floats) -> "Estimates":
        """`weights` is new estimates x these. One that needs a NaN is NaN."""
        unknown = (weights[:, np.isnan(self.values)] != 0).any(axis=1)
        return Estimates(
            np.where(unknown, np.nan, weights @ np.nan_to_num(self.values)),
            self.from_noise @ weights.T,
            self.from_rows @ weights.T,
            weights @ self.expected @ weights.T,
            weights @ self.unidentified @ weights.T,
            weights @ self.lean,
            self.freedom,
            self.rows,
        )

    def less(self, other: "Estimates") -> "Estimates":
        """The difference from those of other rows, which may share clusters with these."""
        signed = {f.name: getattr(self, f.name) - getattr(other, f.name) for f in fields(self)}
        return replace(
            Estimates(**signed),
            expected=self.expected + other.expected,
            unidentified=self.unidentified + other.unidentified,
            freedom=min(self.freedom, other.freedom),
            rows=self.rows + other.rows,
        )

    @property
    def covariance(self) -> Floats:
        seen = self.from_noise.T @ self.from_noise
        # The residuals' own scatter is the better guide, but it is too small where few rows set it.
        missing = np.sqrt(np.clip(1 - ratio(np.diag(seen), np.diag(self.expected), 1.0), 0, 1))
        noise = seen + self.expected * np.outer(missing, missing)
        return noise + self.from_rows.T @ self.from_rows + self.unidentified + np.outer(self.lean, self.lean)

    @property
    def std_errors(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))
