"""How often a default interval holds the truth, on rows that defeat a plain regression.

Each case returns a contrast that was asked for with no option about the rows, and its true value.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, ndtr
from speed_figures import run

import effectlens as el

SEEDS = range(700_000, 700_060)


def slope(X, y, feature, **options):
    found = el.contrasts(None, X, [feature], y=y, per={feature: 1}, n_jobs=1, progress=False, **options)
    return found.contrast(feature)


def places(rng, rows=4000):
    """A field of 25 bumps lies behind both the feature and the target."""
    where, bumps = rng.random((rows, 2)), rng.random((25, 2))
    field = np.exp(-((where[:, None] - bumps) ** 2).sum(axis=2) / (2 * 0.07**2)) @ rng.normal(size=25)
    X = pd.DataFrame(where, columns=["latitude", "longitude"]).assign(
        area=field + 0.7 * rng.normal(size=rows)
    )
    return slope(X, field + 0.5 * X["area"] + 0.3 * rng.normal(size=rows), "area"), 0.5


def fine_map(rng, rows=5000):
    """Bumps, a wave or districts lie behind the feature and the target, beside two columns that matter."""
    X = pd.DataFrame(rng.random((rows, 2)), columns=["latitude", "longitude"])
    squares, heights = ((X.to_numpy()[:, None] - rng.random((60, 2))) ** 2).sum(axis=2), rng.normal(size=60)
    bumps, wave = np.exp(-squares / (2 * 0.05**2)) @ heights, np.sin(15 * X).prod(axis=1)
    field = (bumps / bumps.std(), wave, heights[squares.argmin(axis=1)])[rng.integers(3)]
    x, z = rng.normal(size=(2, rows))
    X = X.assign(x=x, z=z, area=field + rng.normal(size=rows))
    y = field + 0.2 * X["area"] + 0.5 * (x + z + rng.integers(2) * x * z) + rng.normal(size=rows)
    return slope(X, y, "area"), 0.2


def _series(rng, memory, rows):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows + 300))[300:]


def drifting_series(rng, rows=2000):
    X = pd.DataFrame({"x": _series(rng, 0.97, rows), "z": rng.normal(size=rows)})
    return slope(X, 0.5 * X["x"] + X["z"] + _series(rng, 0.9, rows), "x"), 0.5


def random_walks(rng):
    rows = rng.choice([200, 500, 2000])
    X = pd.DataFrame({"x": rng.normal(size=rows).cumsum(), "z": rng.normal(size=rows)})
    options = {"time": np.arange(rows)} if rng.random() < 0.5 else {}
    return slope(X, X["z"] + rng.normal(size=rows).cumsum(), "x", **options), 0.0


def walks_among_noise(rng, rows=500):
    """The feature is a walk seen through noise, and most columns mean nothing."""
    X = pd.DataFrame(rng.normal(size=(rows, 8))).add_prefix("x")
    X["x0"] = rng.normal(size=rows).cumsum() + rng.choice([0, 1, 3]) * X["x0"]
    return slope(X, X["x1"] + rng.normal(size=rows).cumsum(), "x0"), 0.0


def faint_drift(rng):
    """The feature wanders, and so does the target's level, but too little to show in the errors."""
    rows = rng.choice([400, 2000])
    x, drift = (walk / walk.std() for walk in rng.normal(size=(2, rows)).cumsum(axis=1))
    X = pd.DataFrame({"x": x + rng.choice([0, 0.3]) * rng.normal(size=rows), "z": rng.normal(size=rows)})
    y = X["z"] + (drift - drift.mean()) * 5 / np.sqrt(rows) + rng.normal(size=rows)
    return slope(X, (y > 0) * 1 if rng.random() < 0.5 else y, "x"), 0.0


def series_with_copies(rng, rows=1000):
    """Some rows were entered twice, or the whole table was."""
    X = pd.DataFrame({"x": _series(rng, 0.97, rows), "z": rng.normal(size=rows)})
    y = 0.5 * X["x"] + X["z"] + _series(rng, 0.9, rows)
    entered = np.r_[:rows, rng.choice(rows, rng.choice([rows // 8, rows]), replace=False)]
    entered = np.sort(entered) if rng.random() < 0.5 else entered
    return slope(X.iloc[entered], y.iloc[entered], "x"), 0.5


def shuffled_clusters(rng):
    """Sixty shops, whose size and age are numbers of any kind or small whole ones."""
    shop = rng.permutation(np.repeat(np.arange(60), 50))
    facts = rng.normal(size=(60, 2)) if rng.random() < 0.7 else rng.integers(0, 12, (60, 2)) / 3.5
    X = pd.DataFrame(facts[shop], columns=["size", "age"]).assign(price=rng.normal(size=3000))
    y = 0.5 * X["size"] - X["price"] + rng.normal(size=60)[shop] + rng.normal(size=3000)
    return slope(X, y, "size"), 0.5


def with_gaps(rng, rows=1000):
    """A tenth of the feature is missing, where a walk, a shop or a person could stand in for it."""
    sets = rng.permutation(rows) % rng.choice([50, 330])
    kinds = [
        (*rng.normal(size=(2, rows)).cumsum(axis=1), {}),
        (*rng.normal(size=(2, rows))[:, sets] + [[0], [1]] * rng.normal(size=rows), {"cluster": sets}),
        (*rng.normal(size=rows)[sets] + rng.normal(size=(2, rows)) / 2, {"cluster": "person"}),
    ]
    x, errors, options = kinds[kind := rng.integers(3)]
    X = pd.DataFrame({"x": np.where(rng.random(rows) < 0.1, np.nan, x), "z": rng.normal(size=rows)})
    X = X.assign(person=sets.astype(str)) if kind == 2 else X
    return slope(X, 0.5 * x + X["z"] + errors, "x", **options), 0.5


def growing_series(rng, rows=300):
    """The target nearly always rises, as it would in a sorted table."""
    X = pd.DataFrame({"x": rng.normal(0.3, size=rows).cumsum(), "z": rng.normal(size=rows)})
    return slope(X, 0.5 * X["x"] + rng.normal(1.5, size=rows).cumsum(), "x"), 0.5


def trending_series(rng):
    """The feature grows, as prices do, so its curve could follow any error. That may have a trend too."""
    rows = rng.choice([80, 200, 1000])
    X = pd.DataFrame({"x": rng.normal(rng.choice([0.5, 1.5, 4]), size=rows).cumsum()})
    errors = [3 * _series(rng, 0.9, rows), *rng.normal([[0], [1]], size=(2, rows)).cumsum(axis=1)]
    options = {"time": np.arange(rows)} if rng.random() < 0.5 else {}
    return slope(X, 0.5 * X["x"] + errors[rng.integers(3)], "x", **options), 0.5


def series_in_turns(rng, days=400):
    """A few shops' series are sorted by date, and no column names the shop."""
    shops = rng.choice([3, 4, 7])
    x, errors = (np.ravel([_series(rng, 0.9, days) for _ in range(shops)], "F") for _ in range(2))
    X = pd.DataFrame({"x": x, "day": np.arange(days).repeat(shops)})
    return slope(X, 0.5 * x + errors, "x"), 0.5


def treated_rows(rng, rows):
    """A flag that follows a number."""
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x, "t": (rng.random(rows) < expit(x)) * 1, "u": rng.normal(size=rows)})


def means_of_groups(rng):
    """Each row has a group's mean, and its size as the count."""
    X, sizes = treated_rows(rng, groups := rng.choice([60, 400])), rng.integers(20, 200, groups)
    y = 0.3 * X["t"] + 0.5 * X["x"] + rng.normal(size=groups) * np.sqrt(rng.choice([0, 0.1]) + 9 / sizes)
    return slope(X.round(rng.choice([0, 9])), y, "u", counts=sizes), 0.0


def events_in_few_cells(rng):
    """Their shares may differ by more than chance."""
    X, trials = treated_rows(rng, cells := rng.choice([20, 40, 200])), rng.integers(50, 300, cells)
    margins = 0.6 * X["x"] + 0.3 * np.sin(2 * X["x"]) - 2.5 + rng.choice([0, 0.3]) * rng.normal(size=cells)
    true = np.average(expit(margins + 0.7) - expit(margins), weights=trials)
    return slope(X, rng.binomial(trials, expit(margins + 0.7 * X["t"])) / trials, "t", counts=trials), true


def daily_rates(rng, days=200):
    """A table of counts, whose days differ by more than chance and may drift."""
    memory, trials = rng.choice([0, 0.9]), rng.integers(10, 40, days) * rng.choice([1, 1, 1, 200])
    X = pd.DataFrame({"x": _series(rng, memory, days), "z": rng.normal(size=days)})
    events = rng.binomial(trials, 1 / (1 + np.exp(0.6 * _series(rng, memory, days))))
    return slope(X, events / trials, "x", counts=trials), 0.0


def unequal_shops(rng, rows=1500):
    """The largest of 60 shops has a fifth of the rows."""
    shop = rng.choice(60, rows, p=(sizes := 1 / np.arange(1, 61)) / sizes.sum())
    X = pd.DataFrame({"size": rng.normal(size=60)[shop], "z": rng.normal(size=rows)})
    return slope(X, 0.5 * X["size"] + X["z"] + rng.normal(size=60)[shop] + rng.normal(size=rows), "size"), 0.5


def long_tail_of_levels(rng, rows=1500):
    """More customers than the fit has heights for, each with a level behind the feature and the target."""
    customer = rng.choice(900, rows, p=(sizes := np.arange(1, 901) ** -0.8) / sizes.sum())
    level = rng.normal(size=900)[customer]
    X = pd.DataFrame({"x": level + rng.normal(size=rows) / 2, "customer": customer.astype(str)})
    return slope(X, 0.5 * X["x"] + level + rng.normal(size=rows) / 2, "x"), 0.5


def shops_by_dates(rng, shops=20, days=60):
    """Each shop and each day has an error of its own."""
    shop, day = np.divmod(np.arange(shops * days), days)
    X = pd.DataFrame({"day": day, "size": rng.normal(size=shops)[shop], "z": rng.normal(size=len(day))})
    errors = 0.6 * rng.normal(size=shops)[shop] + rng.normal(size=days)[day] + rng.normal(size=len(day))
    return slope(X, 0.5 * X["size"] + X["z"] + errors, "size"), 0.5


def shop_traits(rng):
    """One to five numbers describe each of 25 to 100 shops, and no column names the shop."""
    shops, count = rng.choice([25, 40, 60, 100]), rng.choice([1, 2, 3, 5])
    shop = rng.integers(shops, size=2000)
    X = (
        pd.DataFrame(rng.normal(size=(shops, count))[shop])
        .add_prefix("x")
        .assign(price=rng.normal(size=2000))
    )
    return slope(
        X, 0.5 * X["x0"] - X["price"] + rng.normal(size=shops)[shop] + rng.normal(size=2000), "x0"
    ), 0.5


def picked_level(rng, rows=2000):
    X = pd.DataFrame({"level": rng.integers(0, 80, rows).astype(str), "z": rng.normal(size=rows)})
    found = el.contrasts(None, X, ["level"], y=X["z"] + rng.normal(size=rows), n_jobs=1, progress=False)
    return found.contrast("level"), 0.0


def cut_off(rng, rows=20_000):
    """The treatment follows a rule, and the target jumps where the rule does."""
    z = rng.uniform(40, 90, rows)
    X = pd.DataFrame({"t": ((z > 65) ^ (rng.random(rows) < 0.03)) * 1, "z": z, "w": rng.normal(size=rows)})
    return slope(X, 0.05 * z + rng.choice([0.3, 1, 3]) * (z > 65) + rng.normal(size=rows), "t"), 0.0


def eligibility_rule(rng, rows=2000):
    """A rule on three columns decides most of the treatment, and raises the target."""
    X = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    is_eligible = (X["c"] > 0) & (X["d"] > 0.3) & (X["e"] < 0.5)
    X["t"] = (rng.random(rows) < 0.1 + 0.8 * is_eligible) * 1
    return slope(X, X["b"] + rng.choice([1, 2, 5]) * is_eligible + rng.normal(size=rows), "t"), 0.0


def crossed_cells(rng, rows=3000):
    """Each product has its own level in each shop, which raises the target and the treatment's chance."""
    shop, product = rng.integers(count := rng.choice([8, 12, 20]), size=(2, rows))
    level = rng.normal(size=(count, count))[shop, product]
    X = pd.DataFrame({"shop": shop.astype(str), "product": product.astype(str), "b": rng.normal(size=rows)})
    X["t"] = (rng.logistic(size=rows) < level) * 1
    return slope(X, X["b"] + level + rng.normal(size=rows), "t"), 0.0


def numbered_cells(rng, rows=4000):
    """The same with two to five columns of whole numbers, beside two that mean nothing."""
    count, levels = rng.choice([(2, 20), (3, 8), (4, 4), (5, 3)])
    codes = rng.integers(levels, size=(count + 2, rows))
    level = rng.normal(size=[levels] * count)[tuple(codes[:count])]
    X = pd.DataFrame(codes.T).add_prefix("x").assign(t=(rng.logistic(size=rows) < level) * 1)
    return slope(X, level + rng.normal(size=rows), "t"), 0.0


def fine_cycle(rng, rows=3000):
    """The treatment and the target both follow the time of day, and the table has only the date and time."""
    X = pd.DataFrame({"days": rng.uniform(0, 30, rows), "b": rng.normal(size=rows)})
    cycle = np.sin(2 * np.pi * X["days"])
    X["t"] = cycle + rng.normal(size=rows)
    return slope(X, X["b"] + cycle + 0.5 * X["t"] + rng.normal(size=rows), "t"), 0.5


def slanting_edge(rng, rows=3000):
    """A limit on the ratio of two columns raises the treatment's chance and the target."""
    X = pd.DataFrame(np.exp(rng.normal(size=(rows, 3))), columns=["debt", "income", "b"])
    is_over = X["debt"] / X["income"] > 1.5
    X["t"] = (rng.random(rows) < 0.25 + 0.6 * is_over) * 1
    return slope(X, np.log(X["b"]) + 2 * is_over + rng.normal(size=rows), "t"), 0.0


def sharp_box(rng, rows=400):
    """On few rows, a band in each of two columns decides most of the treatment, and raises the target."""
    X = pd.DataFrame(rng.random((rows, 6)), columns=list("abcdef"))
    is_inside = ((X["a"] - 0.5).abs() < 0.2) & ((X["c"] - 0.5).abs() < 0.3)
    X["t"] = (rng.random(rows) < 0.2 + 0.65 * is_inside) * 1
    return slope(X, 3 * X["b"] + rng.choice([2, 5]) * is_inside + X["t"] + rng.normal(size=rows), "t"), 1.0


def cut_off_by_level(rng, rows=3000):
    """Each of 20 regions has its own limit on a number, behind both the feature and the target."""
    region = rng.integers(20, size=rows)
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"]).assign(region=region.astype(str))
    is_over = X["a"] > rng.normal(size=20)[region]
    X["t"] = 2 * is_over + rng.normal(size=rows)
    return slope(X, X["b"] + 2 * is_over + 0.5 * X["t"] + rng.normal(size=rows), "t"), 0.5


def zones(rng, rows=2000):
    """Places within reach of one of three depots get more of the feature, and a higher target."""
    X = pd.DataFrame(rng.random((rows, 3)), columns=["latitude", "longitude", "b"])
    distances = np.linalg.norm(X[["latitude", "longitude"]].to_numpy()[:, None] - rng.random((3, 2)), axis=2)
    is_near = distances.min(axis=1) < 0.2
    X["t"] = 1.5 * is_near + rng.normal(size=rows)
    return slope(X, X["b"] + 1.5 * is_near + 0.5 * X["t"] + rng.normal(size=rows), "t"), 0.5


def winding_border(rng, rows=5000):
    """On one side of a river, the treatment and the event are both more likely."""
    X = pd.DataFrame(rng.random((rows, 4)), columns=["latitude", "longitude", "b", "c"])
    is_north = X["latitude"] > 0.5 + 0.3 * np.sin(rng.uniform(5, 15) * X["longitude"] + 6 * rng.random())
    X["t"] = (rng.random(rows) < 0.2 + 0.6 * is_north) * 1
    return slope(X, (rng.random(rows) < 0.1 + 0.2 * X["b"] + 0.5 * is_north + 0.1 * X["t"]) * 1, "t"), 0.1


def stacked_series(rng, states=40, years=20):
    """A panel sorted by state, whose feature and errors both drift over the years."""
    x, errors = (np.concatenate([_series(rng, 0.85, years) for _ in range(states)]) for _ in range(2))
    state = np.repeat(np.arange(states), years)
    X = pd.DataFrame({"state": state.astype(str), "year": np.tile(np.arange(years), states), "x": x})
    return slope(X, 3 * rng.normal(size=states)[state] + 0.05 * X["year"] + 0.5 * x + errors, "x"), 0.5


def rare_large_amounts(rng, rows=4000):
    X = pd.DataFrame({"t": rng.integers(0, 2, rows), "z": rng.normal(size=rows)})
    is_large = (rng.random(rows) < 0.004) & (X["t"] == 1)
    return slope(
        X, np.where(is_large, 50_000, 100 + 5 * X["z"] + 10 * rng.normal(size=rows)), "t"
    ), 0.004 * 49_900


def short_and_wide(rng, rows=176):
    X = pd.DataFrame(
        rng.normal(size=(rows, 6)) @ rng.normal(size=(6, 57)) / 3 + 0.6 * rng.normal(size=(rows, 57))
    )
    X = X.add_prefix("x")
    return slope(X, X.iloc[:, :6] @ [0.5, 1, -1, 0.5, 0.3, 0.3] + rng.normal(size=rows), "x0"), 0.5


def panel(rng, people=3000):
    """Three rows a person, whose ability raises both the feature and the target."""
    person = rng.permutation(np.repeat(np.arange(people), 3))
    ability, schooling = rng.normal(size=(2, people))[:, person]
    X = pd.DataFrame(
        {"person": person, "hours": ability + rng.normal(size=len(person)), "schooling": schooling}
    )
    y = 2 * ability + 0.5 * X["hours"] + 0.5 * schooling + rng.normal(size=len(person))
    return slope(X, y, rng.choice(["hours", "schooling"]), cluster="person"), 0.5


def numbered_panel(rng):
    """Sorted by a person's number, as such files are."""
    people, years = [(20, 25), (200, 6), (1500, 4)][rng.integers(3)]
    person, year = np.divmod(np.arange(people * years), years)
    ability = rng.normal(size=people)[person]
    X = pd.DataFrame({"person": person, "year": year, "hours": ability + 0.5 * rng.normal(size=len(year))})
    return slope(X, 2 * ability + 0.5 * X["hours"] + _series(rng, 0.6, len(year)), "hours"), 0.5


def weekly_price(rng, days=1000):
    """The price wanders, but changes only every few days. The errors wander daily."""
    period = np.arange(days) // rng.choice([3, 7, 14, 30, 90])
    X = pd.DataFrame({"price": rng.normal(size=days).cumsum()[period], "z": rng.normal(size=days)})
    errors = 0.2 * rng.normal(size=days).cumsum() + rng.choice([0.2, 1]) * rng.normal(size=days)
    return slope(X, X["z"] - 0.5 * X["price"] + errors, "price"), -0.5


def noisy_walks(rng):
    """The noise on top of the errors' walk is larger than the walk."""
    rows = rng.choice([400, 1000, 2500])
    X = pd.DataFrame({"x": rng.normal(size=rows).cumsum(), "z": rng.normal(size=rows)})
    errors = rng.normal(size=rows).cumsum() / np.sqrt(rows) + rng.choice([0.4, 0.7]) * rng.normal(size=rows)
    return slope(X, 0.1 * X["x"] + 0.3 * X["z"] + errors, "x"), 0.1


def split_series(rng, rows=1500):
    """Shuffled as by `train_test_split`, and perhaps sorted: only the index tells of the order."""
    days = pd.date_range("2020-01-01", periods=rows, tz="UTC") if rng.random() < 0.5 else None
    memory = rng.choice([0.9, 0.995])
    X = pd.DataFrame({"x": _series(rng, memory, rows), "z": rng.normal(size=rows)}, index=days)
    y, kept = 0.5 * X["x"] + _series(rng, memory, rows), rng.permutation(rows)[: int(0.75 * rows)]
    kept = kept[np.argsort([rng.random(rows), X["x"].to_numpy(), y.to_numpy()][rng.integers(3)][kept])]
    return slope(X.iloc[kept], y.iloc[kept], "x"), 0.5


def short_panel(rng):
    """The feature takes nearly all the credit for what sets the numbered people apart."""
    people, years, own = [(100, 5, 0.4), (400, 2, 1.0), (50, 10, 0.3)][rng.integers(3)]
    person = rng.permutation(np.repeat(np.arange(people), years))
    ability = rng.normal(size=people)[person]
    X = pd.DataFrame({"person": person, "x": ability + own * rng.normal(size=len(person))})
    return slope(X, X["x"] + ability + rng.normal(size=len(person)), "x"), 1.0


def steady_answers(rng, people=250):
    """Each person gives mostly, or always, the same yes or no. The feature is a trait of theirs."""
    person, steady = np.repeat(np.arange(people), rng.integers(1, 9, people)), rng.choice([0.6, 0.9, 1.0])
    X = pd.DataFrame({"person": person.astype(rng.choice([int, str])), "z": rng.normal(size=len(person))})
    X["trait"], own = rng.integers(0, 2, people)[person], rng.normal(size=people)[person]
    lean = 0.7 * X["trait"] + np.sqrt(steady) * own + np.sqrt(1 - steady) * rng.normal(size=len(person))
    return slope(X, (lean > 0) * 1, "trait"), ndtr(0.7) - 0.5


def visits_table(rng, people, visits, digits, is_copied):
    """No column names the people, and their traits are rounded. With the true slopes."""
    person = np.arange(people).repeat(visits)
    traits, (level, own) = rng.normal(size=(people, 3)).round(digits), rng.normal(size=(2, people))[:, person]
    X = pd.DataFrame(traits[person], columns=["age", "height", "weight"])
    X["reading"] = level + 0.5 * rng.normal(size=len(person))
    of_reading = level if is_copied else 0.8 * X["reading"] + 0.7 * rng.normal(size=len(person))
    return X, 0.5 * X["age"] + 0.3 * X["height"] + of_reading + own, person, {"age": 0.5, "reading": 0.8}


def _visits(rng, is_copied):
    sizes = [(100, 12), (400, 5), (1500, 3)][rng.integers(3)]
    X, y, person, true = visits_table(rng, *sizes, rng.choice([0, 1, 9]), is_copied)
    feature, options = rng.choice(list(true)), {"cluster": person} if rng.random() < 0.5 else {}
    return slope(X, y, feature, **options), true[feature]


def rounded_traits(rng):
    return _visits(rng, is_copied=False)


def outcome_on_each_visit(rng):
    """It follows the person's usual reading, so the changes between their visits say nothing."""
    return _visits(rng, is_copied=True)


def trial(rng, name, people, trend=0.0, visits=4):
    """The people are numbered arm by arm, and the treatment adds 1."""
    number, visit = np.divmod(np.arange(people * visits), visits)
    X = pd.DataFrame({name: 1 + number, "visit": visit, "treated": (2 * number >= people) * 1})
    own = rng.normal(size=people)[number] + trend * number / people
    return X, X["treated"] + 0.3 * visit + own + rng.normal(size=len(X))


def numbered_arms(rng):
    return slope(*trial(rng, rng.choice(["id", "Patient no"]), rng.choice([30, 120])), "treated"), 1.0


def starting_over(rng, rows=900):
    """Sorted by the feature, and then by something like the target."""
    X = pd.DataFrame({"group": rng.integers(0, rng.integers(4, 13), rows), "z": rng.normal(size=rows)})
    noise = rng.normal(size=rows)
    order = np.lexsort([noise + rng.uniform(0.1, 0.6) * rng.normal(size=rows), X["group"]])
    y = (0.3 * X["group"] + noise).to_numpy()
    return slope(X.iloc[order].reset_index(drop=True), y[order], "group"), 0.3


def spells_table(rng, rows, changes):
    """A 0/1 target that changes so often, beside a noisy walk and a plain column that both mean nothing."""
    x, inner = rng.normal(size=rows).cumsum(), np.arange(rows // 10, rows - rows // 10)
    X = pd.DataFrame({"x": x / x.std() + rng.choice([0.1, 0.3, 0.6]) * rng.normal(size=rows)})
    y = np.isin(np.arange(rows), rng.choice(inner, changes, replace=False)).cumsum() % 2
    return X.assign(z=rng.normal(size=rows)), y


def long_spells(rng):
    return slope(*spells_table(rng, rng.choice([300, 1000, 3000]), rng.choice([1, 2, 4, 8, 20])), "x"), 0.0


def state_above_a_threshold(rng):
    """The target tells whether a slow series is above its median."""
    level = _series(rng, rng.choice([0.98, 0.995, 0.999]), rows := rng.choice([300, 1000, 3000]))
    X = spells_table(rng, rows, 0)[0]
    return slope(X, (level > np.median(level)) * 1, "x"), 0.0


def stacked_states(rng, months=50):
    """Many such series, one after another. The feature jumps between them, and a column may name them."""
    count = rng.choice([20, 40])
    x, level = (np.ravel([_series(rng, memory, months) for _ in range(count)]) for memory in (0.97, 0.99))
    X = pd.DataFrame({"x": x, "country": np.arange(count).repeat(months).astype(str)})
    return slope(X if rng.random() < 0.5 else X[["x"]], (level > 0) * 1, "x"), 0.0


def sorted_sources(rng, sources, key, is_count=False, rows=1000):
    """Independent rows from some sources, each sorted by the target and then by a `key`. With the slope."""
    X, source = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["x", "z"]), rng.integers(sources, size=rows)
    mean = (np.exp if is_count else expit)(0.5 * X["x"] + 0.5 * X["z"] - 1.5)
    y = rng.poisson(mean) if is_count else (rng.random(rows) < mean) * 1
    order = np.lexsort([X[key] if key else rng.random(rows), y == 0, source])
    true = 0.5 * np.mean(mean if is_count else mean * (1 - mean))
    return X.iloc[order].reset_index(drop=True), np.asarray(y)[order], true


def classes_in_blocks(rng):
    X, y, true = sorted_sources(rng, rng.choice([1, 3, 8]), rng.choice(["", "x", "z"]))
    return slope(X, y, "x"), true


def zeros_last(rng):
    """A count that is mostly 0. The rows that have any come first, and both parts are sorted by a feature."""
    X, y, true = sorted_sources(rng, 1, rng.choice(["x", "z"]), is_count=True)
    return slope(X, y, "x"), true


def few_events(rng, rows=1500):
    """One to four events are due in the rows that have a flag, a level or a gap."""
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["x", "z"])
    is_rare, odds = np.arange(rows) < rng.choice([10, 20, 40]), rng.choice([0, 1.5]) * X["z"] - 3
    kinds = is_rare * 1, np.where(is_rare, "rare", "usual"), X["x"].mask(is_rare)
    X["x"], rise = kinds[rng.integers(3)], rng.choice([0, 0.5])
    y = rng.random(rows) < expit(odds + rise * is_rare)
    found = el.contrasts(None, X, ["x"], y=y, n_jobs=1, progress=False).entries[-1]
    return found, (expit(odds + rise) - expit(odds)).mean()


def calendar(rng):
    """The feature follows the hour, the weekday or the month, and only a date tells those."""
    part, step, rows = [("hour", "37min", 1500), ("day_of_week", "D", 500), ("month", "MS", 180)][
        rng.integers(3)
    ]
    dates = pd.date_range("2005-03-01", periods=rows, freq=step, tz=rng.choice([None, "Asia/Tokyo"]))
    by_phase = rng.normal(size=24)[getattr(dates, part)]
    X = pd.DataFrame({"date": dates, "x": by_phase + rng.normal(size=rows)})
    return slope(X, 0.5 * X["x"] + 2 * by_phase + np.arange(rows) / rows + rng.normal(size=rows), "x"), 0.5


def crossed_table(rng, users, items, rows):
    """Users and items are numbered, and the feature follows both. Its slope is 0.5."""
    X = pd.DataFrame({"user": rng.integers(users, size=rows), "item": rng.integers(items, size=rows)})
    own = rng.normal(size=users)[X["user"]] + rng.normal(size=items)[X["item"]]
    X["x"] = own + rng.normal(size=rows)
    return X, own + 0.5 * X["x"] + rng.normal(size=rows)


def crossed_numbers(rng):
    """In the last, most users have one or two rows."""
    sizes = [(1500, 200, 8000), (1500, 40, 8000), (300, 50, 4000), (2500, 1, 4000)][rng.integers(4)]
    return slope(*crossed_table(rng, *sizes), "x"), 0.5


def trait_of_many_towns(rng, towns=1500, rows=7000):
    town = rng.integers(towns, size=rows)
    X = pd.DataFrame({"income": rng.lognormal(0, 0.4, towns)[town], "z": rng.normal(size=rows)})
    return slope(X, 0.5 * X["income"] + rng.normal(size=towns)[town] + rng.normal(size=rows), "income"), 0.5


def ratio_in_a_panel(rng):
    """Those who buy more are more often treated."""
    customer = np.repeat(np.arange(people := rng.choice([1500, 6000])), 6)
    own = rng.normal(size=people)[customer]
    X = pd.DataFrame({"customer": customer, "treated": (rng.random(len(own)) < expit(own)) * 1})
    y = rng.poisson(np.exp(own + 0.2 * X["treated"]))
    return slope(X, y, "treated", kind="ratio"), np.exp(0.2)


def importance_of_a_store(rng, rows=4000):
    """Stores are numbered, and their numbers say nothing of how they differ."""
    stores = rng.choice([60, 200, 500])
    X = pd.DataFrame({"store": rng.integers(stores, size=rows), "x": rng.normal(size=rows)})
    own = rng.choice([0.5, 1]) * rng.normal(size=stores)[X["store"]]
    y = own + 0.5 * X["x"] + rng.normal(size=rows)
    return el.importance(None, X, y=y, n_jobs=1, progress=False).entry("store"), own.std()


def importance_of_a_date(rng, rows=2000):
    """The target follows the date's weekday or hour, and a trend."""
    part, days = [("day_of_week", 90), ("day_of_week", 900), ("hour", 30)][rng.integers(3)]
    dates = pd.Timestamp("2022-01-01") + pd.to_timedelta(days * (share := rng.random(rows)), "D")
    own = rng.normal(size=24)[getattr(dates, part)] + rng.choice([0, 2]) * share
    X = pd.DataFrame({"date": dates, "x": rng.normal(size=rows)})
    y = own + X["x"] + rng.normal(size=rows)
    return el.importance(None, X, y=y, n_jobs=1, progress=False).entry("date"), own.std()


def stacked_waves(rng, rows=1200):
    """Two surveys, each sorted by a region that the table lacks."""
    X = pd.DataFrame({"wave": np.repeat([0, 1], rows // 2), "z": rng.normal(size=rows)})
    regions = np.tile(np.repeat(rng.normal(size=3), rows // 6), 2)
    return slope(X, 0.5 * X["wave"] + regions + 0.3 * rng.normal(size=rows), "wave"), 0.5


def step_in_a_walk(rng, rows=1200):
    X = pd.DataFrame({"after": np.arange(rows) > rng.integers(300, 900), "z": rng.normal(size=rows)}).astype(
        float
    )
    return slope(
        X, 0.5 * X["after"] + 0.05 * rng.normal(size=rows).cumsum() + 0.1 * rng.normal(size=rows), "after"
    ), 0.5


def slope_of_a_curve(rng, rows=800):
    """With so little noise, the error comes from which rows there are."""
    X = pd.DataFrame({"x": rng.uniform(0, 3, rows), "z": rng.normal(size=rows)})
    return slope(X, X["x"] ** 2 + X["z"] + 0.1 * rng.normal(size=rows), "x"), 3.0


def _importance(X, y, feature, **options):
    return el.importance(None, X, y=y, n_jobs=1, progress=False, **options).entry(feature)


def importance_of_a_rare_flag(rng, rows=800):
    X = pd.DataFrame({"flag": rng.random(rows) < 0.1, "z": rng.normal(size=rows)})
    return _importance(X, 2 * X["flag"] + X["z"] + 0.05 * rng.normal(size=rows), "flag"), 0.6


def importance_of_a_trait(rng, rows=800, shops=50):
    shop = rng.integers(shops, size=rows)
    X = pd.DataFrame({"size": rng.normal(size=shops)[shop], "z": rng.normal(size=rows)})
    y = 2 * X["size"] + X["z"] + 0.3 * (rng.normal(size=shops)[shop] + rng.normal(size=rows))
    return _importance(X, y, "size", cluster=shop), 2.0


def sparse_follower(rng, rows=800):
    x = rng.normal(size=rows)
    rare = np.where(rng.random(rows) < 0.01, x, np.nan)
    X = pd.DataFrame({"x": x, "z": 0.8 * x + 0.6 * rng.normal(size=rows), "rare": rare})
    return _joint(X, x + 2 * X["z"] + 0.05 * rng.normal(size=rows), lambda at: 2.6 * at)


def _joint(X, y, true_mean):
    group = el.together(*X)
    found = el.contrasts(None, X, [group], y=y, n_jobs=1, progress=False).contrast(group)
    return found, true_mean(found.end) - true_mean(found.start)


def curved_follower(rng, rows=1500):
    """With so little noise, the error is that of the follower's course."""
    x = rng.normal(size=rows)
    X = pd.DataFrame({"x": x, "z": x + np.sin(1.5 * x) + 0.4 * rng.normal(size=rows)})
    return _joint(X, X["z"] + 0.05 * rng.normal(size=rows), lambda at: at + np.sin(1.5 * at))


def proportional_follower(rng, rows=400):
    x = rng.lognormal(size=rows)
    X = pd.DataFrame({"x": x, "z": x * rng.lognormal(0, 0.4, rows)})
    return _joint(X, np.log(X["z"]) + 0.1 * rng.normal(size=rows), np.log)


def part_with_gaps(rng, rows=600):
    """The effects of a total and of its parts nearly cancel."""
    a, b, c = rng.normal(size=rows) + 0.5 * rng.normal(size=(3, rows))
    X = pd.DataFrame({"a": a, "total": a + b + c, "b": np.where(rng.random(rows) < 0.15, np.nan, b), "c": c})
    return _joint(X, 3 * a + 0.5 * (b + c) + 0.2 * rng.normal(size=rows), lambda at: 3.8 * at)


# By case: the share that must be covered.
CASES = dict.fromkeys((places, drifting_series, random_walks, shuffled_clusters, picked_level), 88)
CASES |= {cut_off: 80, rare_large_amounts: 80, short_and_wide: 88, panel: 88}
CASES |= {eligibility_rule: 80, crossed_cells: 88, fine_cycle: 88, stacked_series: 88}
CASES |= {slanting_edge: 80, cut_off_by_level: 80, shop_traits: 88, numbered_cells: 88}
CASES |= {walks_among_noise: 88, series_with_copies: 88, growing_series: 88, series_in_turns: 88}
CASES |= {trending_series: 88, numbered_panel: 88, few_events: 88, weekly_price: 88, noisy_walks: 88}
CASES |= {split_series: 88, short_panel: 88, steady_answers: 88, numbered_arms: 88, starting_over: 88}
CASES |= {faint_drift: 80, calendar: 88, crossed_numbers: 88, trait_of_many_towns: 88, ratio_in_a_panel: 88}
CASES |= {slope_of_a_curve: 88, importance_of_a_rare_flag: 88, importance_of_a_trait: 88, sparse_follower: 88}
CASES |= {stacked_waves: 88, step_in_a_walk: 88}
CASES |= {long_spells: 80, state_above_a_threshold: 88, stacked_states: 88}
CASES |= {classes_in_blocks: 88, zeros_last: 88, rounded_traits: 88, outcome_on_each_visit: 88}
CASES |= {means_of_groups: 88, events_in_few_cells: 88, fine_map: 80}
CASES |= {curved_follower: 88, proportional_follower: 80, part_with_gaps: 88}
CASES |= {importance_of_a_store: 88, importance_of_a_date: 88}
CASES |= {with_gaps: 88, daily_rates: 88, unequal_shops: 88, shops_by_dates: 88, long_tail_of_levels: 88}
# These edges barely show in so few rows, so they have no target. The estimator was never tuned on the last.
FAINT_EDGES = dict.fromkeys((sharp_box, zones, winding_border))


def outcomes(case, seeds):
    """A row per seed: whether the interval covers, its error and its half-width."""
    found = (case(np.random.default_rng(seed)) for seed in seeds)
    return np.array(
        [
            (one.lower <= true <= one.upper, one.estimate - true, (one.upper - one.lower) / 2)
            for one, true in found
        ]
    )


def coverage(figures):
    for case, least in (CASES | FAINT_EDGES).items():
        covers, errors, reach = outcomes(case, SEEDS).T
        detail = f"RMSE {np.sqrt(np.mean(errors**2)):.3g}, median half-width {np.median(reach):.3g}"
        name = case.__name__.replace("_", " ").capitalize()
        figures.show(name, 100 * covers.mean(), "%", least=least, aim=95, detail=detail)


def line_widths(seeds):
    """A slope's interval over that of least squares, where the truth is a line and the rows independent."""
    for seed in seeds:
        rng = np.random.default_rng(seed)
        rows, shared = rng.choice([300, 1000, 5000]), rng.choice([0, 0.5, 1.0])
        values = rng.normal(size=(rows, 5)) + shared * rng.normal(size=(rows, 1))
        X = pd.DataFrame(values, columns=list("abcde")).assign(e=np.exp(values[:, 4] / 2))
        y, name = (
            X @ [1, -1, 0.5, 0, 0.5] + rng.choice([0.3, 1, 3]) * rng.normal(size=rows),
            rng.choice(list(X)),
        )
        centred = X - X.mean()
        squares = np.linalg.lstsq(centred, y - y.mean())[1][0] / (rows - 6)
        error = np.sqrt(squares * np.linalg.inv(centred.T @ centred)[(list(X).index(name),) * 2])
        found = slope(X, y, name)
        yield (found.upper - found.lower) / (2 * 1.96 * error)


def width(figures):
    ratios = list(line_widths(SEEDS))
    detail = f"nine in ten are under {np.quantile(ratios, 0.9):.2f}"
    figures.show(
        "A line's interval over least squares'", np.median(ratios), "x", most=1.3, aim=1, detail=detail
    )


if __name__ == "__main__":
    run(__doc__, [coverage, width])
