"""Redraws the README's first picture: the correlated-features experiment at 0.99."""

from pathlib import Path

from lightgbm import LGBMRegressor

import effectlens as el

X, y = el.benchmark.SCENARIOS["correlated-linear"].sample(seed=1, rho=0.99)
model = LGBMRegressor(n_estimators=300, learning_rate=0.05, random_state=1, n_jobs=1, verbose=-1).fit(X, y)
el.diagnose(model, X, y=y).plot("x1").savefig(Path(__file__).with_suffix(".png"), dpi=110)
