"""What the losses of scikit-learn, LightGBM, XGBoost and CatBoost estimate, and through which link."""

from typing import Literal, TypeAlias

# "typical" is in y's units, from a loss that is not known to give a mean or a quantile. Of "unknown", not
# even the loss is known. A score only orders rows.
Kind: TypeAlias = Literal["mean", "quantile", "typical", "unknown", "labels", "hazard", "time", "score"]

MEDIAN_LOSSES = ("absolute_error", "regression_l1", "reg:absoluteerror", "mae")
COUNT_LOSSES = ("poisson", "tweedie")
# How the libraries record a loss that the user wrote.
_CUSTOM = ("", "custom", "pythonuserdefinedperobject", "pythonuserdefinedmultitarget")

_LOSSES: dict[tuple[Kind, str], tuple[str, ...]] = {
    ("mean", "identity"): (
        *("squared_error", "friedman_mse", "regression", "reg:squarederror", "reg:linear"),
        *("rmse", "multirmse", "multirmsewithmissingvalues", "rmsewithuncertainty"),
    ),
    ("mean", "log"): ("poisson", "gamma", "tweedie", "count:poisson", "reg:gamma", "reg:tweedie"),
    ("mean", "logit"): ("binary", "cross_entropy", "reg:logistic", "binary:logistic"),
    ("quantile", "identity"): ("quantile", "multiquantile", "reg:quantileerror", *MEDIAN_LOSSES),
    ("quantile", "log"): ("loglinquantile",),
    ("typical", "identity"): (
        *("huber", "epsilon_insensitive", "squared_epsilon_insensitive", "fair", "mape"),
        *("reg:squaredlogerror", "reg:pseudohubererror", "expectile", "lq", "logcosh"),
    ),
    ("hazard", "log"): ("survival:cox", "cox"),
    ("time", "log"): ("survival:aft", "survivalaft"),
}
_BY_NAME = {name: estimate for estimate, names in _LOSSES.items() for name in names}


def read_loss(loss: str) -> tuple[Kind, str | None]:
    """What it estimates, and its link if that is known."""
    name = loss.lower()
    if "rank" in name or name.startswith(("pairlogit", "query", "lambdamart")):
        return "score", "identity"
    return _BY_NAME.get(name, ("unknown" if name in _CUSTOM else "typical", None))
