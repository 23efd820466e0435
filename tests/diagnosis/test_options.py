"""An option does the one thing that it names, and what a model knows of its rows is used."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression

import effectlens as el
from effectlens._cli.main import run


def shops(seed=0, names=str):
    """A shop's quality raises both its price and its sales. The slope of price is -2."""
    rng, shop = np.random.default_rng(seed), np.repeat(np.arange(40), 50)
    quality = rng.normal(size=40)[shop]
    price = quality + 0.5 * rng.normal(size=2000)
    table = pd.DataFrame({"shop": [names(own) for own in shop], "price": price, "ads": rng.normal(size=2000)})
    return table.assign(sales=4 * quality - 2 * price + 0.5 * table["ads"] + rng.normal(size=2000))


def slope(model, X, y, feature="price", **options):
    return el.contrasts(model, X, [feature], y=y, per={feature: 1}, **options).contrast(feature)


@pytest.mark.parametrize("names", ["s{}".format, int])
def test_cluster_changes_the_interval_and_not_what_is_held_fixed(names):
    table = shops(names=names)
    X, y = table.drop(columns="sales"), table["sales"]
    for cluster in ("shop", table["shop"].to_numpy()):
        found = slope(None, X, y, cluster=cluster)
        assert found.estimate == pytest.approx(-2, abs=0.15) and found.lower < -2 < found.upper
    held = [el.contrasts(None, X, ["price"], y=y, **own).controls for own in ({}, {"cluster": "shop"})]
    assert held == [("shop", "price", "ads")] * 2
    assert el.contrasts(None, X, ["price"], y=y, time="ads").controls == held[0]


def test_the_command_line_holds_a_cluster_fixed_and_names_what_it_does_not(tmp_path, capsys):
    table = shops(names="s{}".format).assign(row_id=range(2000), till=1.5)
    table.to_csv(path := tmp_path / "shops.csv", index=False)
    line = f"contrasts {path} --target sales --per price 1 --cluster shop --drop till -o {tmp_path}/c.json"
    assert run(line.split()) == 0
    assert el.load(tmp_path / "c.json").contrast("price").estimate == pytest.approx(-2, abs=0.15)
    assert "fixed: shop, price, ads. Not held fixed: row_id, till." in capsys.readouterr().out


def test_every_result_says_what_is_held_fixed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["severity", "dose", "age"])
    X["dose"] += X["severity"]
    y = 4 * X["severity"] - X["dose"] + rng.normal(size=300)
    model = LinearRegression().fit(X[["dose", "age"]], y)
    results = [
        el.contrasts(model, X, y=y),
        el.diagnose(model, X, y=y),
        el.effects(model, X, y=y, methods="reference"),
        report := el.report(model, X, y=y),
        comparison := el.compare([model, model], X, y=y),
    ]
    for shown in (*map(repr, results), report.to_html(), comparison.to_html()):
        assert "fixed: dose, age. Not held fixed: severity." in shown
    assert "fixed" not in repr(el.contrasts(model, X))


def test_the_target_is_not_held_fixed_when_it_is_left_in_the_table():
    table = shops()
    assert slope(None, table, table["sales"]).estimate == pytest.approx(-2, abs=0.15)


@pytest.fixture(scope="module")
def trial():
    """The rows of an A/B test, and the same as 96 rows with counts."""
    rng, n = np.random.default_rng(0), 20_000
    rows = pd.DataFrame(
        {
            "arm": rng.choice(["a", "b"], n),
            "device": rng.choice(list("pqrs"), n),
            "age": rng.integers(2, 8, n),
        }
    )
    rows["bought"] = (rng.random(n) < 0.1 + 0.03 * (rows["arm"] == "b") + 0.01 * rows["age"]).astype(int)
    counted = rows.value_counts().sort_index().rename("n").reset_index()
    return counted.loc[counted.index.repeat(counted["n"])].reset_index(drop=True), counted


COLUMNS = ["arm", "device", "age"]


def numbers(found):
    return found.to_frame()[["estimate", "std_error", "robustness"]].to_numpy()


def test_counts_equal_the_raw_rows(trial):
    rows, counted = trial
    raw = el.contrasts(None, rows[COLUMNS], y=rows["bought"])
    assert raw.contrast("arm").p_value < 0.001
    lazy = dd.from_pandas(counted, npartitions=2)
    for X, y, counts in (
        (counted[[*COLUMNS, "n"]], counted["bought"], "n"),
        (counted[COLUMNS], counted["bought"], counted["n"].to_numpy()),
        (lazy[COLUMNS], lazy["bought"], lazy["n"]),
    ):
        found = el.contrasts(None, X, y=y, counts=counts)
        assert found.rows_used == 20_000 and found.features == raw.features and not found.notes
        np.testing.assert_allclose(numbers(found), numbers(raw), rtol=1e-6)


def test_a_share_of_each_count_is_that_many_events(trial):
    rows = trial[0]
    cells = rows.groupby(COLUMNS)["bought"].agg(["mean", "size"]).reset_index()
    found = el.contrasts(None, cells[COLUMNS], y=cells["mean"].round(4), counts=cells["size"]).contrast("arm")
    raw = el.contrasts(None, rows[COLUMNS], y=rows["bought"]).contrast("arm")
    assert (found.estimate, found.std_error) == pytest.approx((raw.estimate, raw.std_error), rel=0.1)


def test_counts_too_large_to_count_out_narrow_the_errors_as_rows_would(trial):
    counted = trial[1]
    X, y = counted[COLUMNS], counted["bought"]
    few, many, most = (
        el.contrasts(None, X, ["arm"], y=y, counts=counted["n"] * k).contrast("arm") for k in (1, 100, 10**4)
    )
    assert (many.estimate, 10 * many.std_error) == pytest.approx((few.estimate, few.std_error), rel=0.1)
    assert most.estimate == pytest.approx(few.estimate, rel=0.01) and most.std_error < many.std_error / 3
    curves = [
        el.effects(lambda X: X["age"], X, ["arm"], y=y, methods="observed", counts=counted["n"] * k).curves[0]
        for k in (1, 10**4)
    ]
    np.testing.assert_allclose(100 * curves[1].std_error, curves[0].std_error, rtol=0.01)


def test_rows_keep_their_positions_under_counts(trial):
    counted = trial[1].assign(n=lambda table: table["n"].mask(table.index == 5, 0))
    X, options = counted[COLUMNS].assign(place=np.arange(96.0) ** 2 % 17), {"counts": counted["n"]}
    ice = el.effects(lambda X: X["place"] + 0 * X["age"], X, ["age"], methods="ice", **options).curves[0]
    np.testing.assert_array_equal(ice.individual[:, 0], X["place"].to_numpy()[ice.rows])
    found = el.what_if(lambda X: X["place"], X, [5, 90], ["age"], budget=5000, **options)
    assert found.rows == (5, 90) and found.actual[:, 0].tolist() == X["place"][[5, 90]].tolist()


@pytest.mark.parametrize("count", [-1, 2.5, np.nan, np.inf])
def test_a_count_is_a_whole_number(trial, count):
    counted = trial[1]
    with pytest.raises(el.InputError, match="at row 3, but must be a whole number"):
        el.contrasts(
            None, counted[COLUMNS], y=counted["bought"], counts=counted["n"].mask(counted.index == 3, count)
        )


def test_whole_weights_get_a_note_that_names_counts(trial):
    counted = trial[1]
    for factor, is_noted in ((1, True), (0.37, False)):
        found = el.contrasts(None, counted[COLUMNS], y=counted["bought"], sample_weight=counted["n"] * factor)
        assert any("counts=" in note for note in found.notes) == is_noted


def test_the_command_line_takes_counts(trial, tmp_path):
    trial[1].to_csv(path := tmp_path / "ab.csv", index=False)
    assert run(f"contrasts {path} --target bought --counts n -o {tmp_path}/c.json".split()) == 0
    found = el.load(tmp_path / "c.json")
    arm = found.contrast("arm")
    assert found.rows_used == 20_000 and arm.p_value < 0.001 and arm.lower < arm.model < arm.upper


def test_counts_are_read_from_the_model(trial):
    rows, counted = trial
    raw = el.contrasts(None, rows[COLUMNS], y=rows["bought"]).contrast("arm")
    binomial, formula = sm.families.Binomial(), "bought ~ arm + device + age"
    fitted = smf.glm(formula, counted, family=binomial, freq_weights=counted["n"]).fit()
    cells = rows.groupby(COLUMNS).agg(bought=("bought", "mean"), n=("n", "size")).reset_index()
    of_shares = smf.glm(formula, cells, family=binomial, var_weights=cells["n"]).fit()
    shuffled = counted.sample(frac=1, random_state=0)
    for model, table, columns in (
        (fitted, counted, COLUMNS),
        (fitted, shuffled, COLUMNS),
        (fitted, shuffled.reset_index(drop=True), [*COLUMNS, "n"]),
        (of_shares, cells, COLUMNS),
    ):
        found = el.contrasts(model, table[columns], ["arm"], y=table["bought"]).contrast("arm")
        assert found.std_error == pytest.approx(raw.std_error, rel=0.1)
    lost = el.contrasts(
        fitted, shuffled.reset_index(drop=True)[COLUMNS], ["arm"], y=shuffled["bought"].to_numpy()
    )
    assert any("other rows" in note and "counts=" in note for note in lost.notes)


FITS = {
    "robust": lambda table: smf.ols("y ~ x", table).fit(cov_type="cluster", cov_kwds={"groups": table["g"]}),
    "gee": lambda table: smf.gee("y ~ x", "g", table).fit(),
    "mixed": lambda table: smf.mixedlm("y ~ x", table, groups=table["g"]).fit(),
    "arrays": lambda table: sm.OLS(table["y"], table[["x"]]).fit(
        cov_type="cluster", cov_kwds={"groups": table["g"]}
    ),
}


@pytest.mark.parametrize("fit", FITS)
def test_a_model_s_groups_serve_as_cluster(fit):
    rng = np.random.default_rng(0)
    g = rng.permutation(np.repeat(np.arange(40), 25))
    table = pd.DataFrame({"g": g, "x": rng.normal(size=40)[g] + 0.3 * rng.normal(size=1000)})
    table["y"] = table["x"] + rng.normal(size=40)[g] + 0.3 * rng.normal(size=1000)
    model, X = FITS[fit](table), table[["x"]]
    found, declared = (slope(model, X, table["y"], "x", **own) for own in ({}, {"cluster": g}))
    assert found.std_error == pytest.approx(declared.std_error, rel=0.3) and found.std_error > 0.1


def test_a_model_s_exposure_is_used_unless_y_is_a_rate_already():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=2000), "years": rng.uniform(0.1, 3, 2000)})
    table["years"] *= np.exp(table["x"] / 2)
    table["claims"] = rng.poisson(table["years"] * np.exp(0.3 * table["x"]))
    poisson = sm.families.Poisson()
    for model in (
        smf.glm("claims ~ x", table, family=poisson, exposure=table["years"]).fit(),
        smf.glm("claims ~ x", table, family=poisson, offset=np.log(table["years"])).fit(),
        smf.poisson("claims ~ x", table, exposure=table["years"]).fit(disp=0),
    ):
        for y in (table["claims"], table["claims"] / table["years"]):
            found = slope(model, table[["x"]], y, "x", kind="ratio")
            assert found.estimate == pytest.approx(np.exp(0.3), abs=0.08)


def test_every_function_takes_every_shared_option():
    table = shops().head(400)
    X, model = table[["price", "ads"]], lambda X: X["price"] * X["ads"]
    options = {"cluster": table["shop"], "time": np.arange(400), "counts": np.ones(400), "budget": 10**6}
    assert el.what_if(model, X, 0, **options).rows == (0,)
    assert el.interactions(model, X, **options).rows_used == el.regions(model, X, **options).rows_used == 400


def test_robustness_does_not_depend_on_weights_that_say_nothing():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(8000, 2)), columns=["x", "z"])
    y = 0.25 * X["x"] + X["z"] + rng.normal(size=8000)
    weighted = [
        slope(None, X, y, "x", sample_weight=each).robustness for each in rng.lognormal(size=(5, 8000))
    ]
    assert [slope(None, X, y, "x").robustness, np.median(weighted)] == pytest.approx([0.22] * 2, abs=0.025)


def test_too_many_values_or_groups_are_refused_before_any_work():
    table = shops().head(600)
    X, y, calls = table[["price", "ads"]], table["sales"], []

    def model(X):
        calls.append(len(X))
        return X["price"]

    with pytest.raises(el.InputError, match="4,000 values for 'price', and the limit is 200"):
        el.contrasts(model, X, y=y, at={"price": np.linspace(-1, 1, 4000)})
    for call in (el.contrasts, el.report):
        with pytest.raises(el.InputError, match="600 groups, like an id"):
            call(model, X, y=y, by=[f"g{row}" for row in range(600)])
    assert sum(calls) < 3000
