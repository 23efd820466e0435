"""The data's estimates for censored times, against Kaplan and Meier and known truths."""

import for_whom
import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import restricted_mean_survival_time

import effectlens as el
from effectlens._cli.main import run


def horizon_of(result):
    return next(note.values["time"] for note in result.notes if note.key == "meaning.mean_time")


def test_with_no_other_column_it_is_kaplan_and_meier():
    X, (times, events), _ = for_whom.cohort(0, randomised=True)
    times = np.ceil(times * 12) / 12
    arms = [
        KaplanMeierFitter().fit(times[X["treated"] == arm], events[X["treated"] == arm]) for arm in (0, 1)
    ]
    chance = el.contrasts(None, X[["treated"]], y=(times, events), survival_at=3).entries[0]
    assert chance.estimate == pytest.approx(arms[1].predict(3) - arms[0].predict(3), abs=0.003)
    found = el.contrasts(None, X[["treated"]], y=(times, events), kind="ratio")
    means = [restricted_mean_survival_time(arm, horizon_of(found)) for arm in arms]
    assert found.entries[0].estimate == pytest.approx(means[1] / means[0], rel=0.01)


def test_without_censoring_it_is_the_plain_outcome():
    X, (times, _), _ = for_whom.cohort(0, rows=600)
    plain = el.contrasts(None, X, ["age"], y=(times > 2) * 1).contrast("age")
    found = el.contrasts(None, X, ["age"], y=(times, np.ones(600, int)), survival_at=2).contrast("age")
    assert found.estimate == pytest.approx(plain.estimate, abs=plain.std_error / 2)


def test_intervals_hold_where_follow_up_differs_and_are_no_wider_than_need_be():
    assert np.mean([for_whom.survival_outcomes(seed) for seed in range(8)]) >= 0.8
    assert for_whom.width_over_kaplan_meier(0) < 1.3


def test_rotterdam_agrees_with_cox():
    signs = for_whom.rotterdam_signs(3650)
    assert len(signs) >= 3 and all(signs.values())


@pytest.mark.parametrize("options", [{}, {"survival_at": 2}])
def test_a_survival_model_gets_intervals_and_real_verdicts(options):
    X, (times, events), _ = for_whom.cohort(0, rows=2500, randomised=True)
    model = CoxPHFitter().fit(X.assign(time=times, died=events), "time", "died")
    report = el.report(model, X, ["age", "idle"], y=(times, events), **options)
    age, idle = report.diagnosis["age"], report.diagnosis["idle"]
    assert not age.model_only and age.verdict == "reliable" and age.contrast.upper < 0
    assert idle.verdict != "reliable" and "concordance" in report.score.metrics


def test_an_arm_that_was_not_followed_for_so_long_gets_no_number():
    X, (times, events), _ = for_whom.cohort(0)
    found = el.contrasts(None, X, ["treated"], y=(times, events), survival_at=7)
    assert found.entries[0].estimate is None and any("followed only up to" in note for note in found.notes)
    assert horizon_of(el.contrasts(None, X, ["treated"], y=(times, events))) < 5
    with pytest.raises(el.InputError, match="past the follow-up"):
        el.contrasts(None, X, y=(times, events), survival_at=50)


def test_the_command_line_needs_no_model(tmp_path, capsys):
    X, (times, events), _ = for_whom.cohort(0, rows=600)
    pd.DataFrame(X).assign(time=times, died=events).to_csv(table := tmp_path / "t.csv", index=False)
    flags = "--target time --event died --survival-at 2"
    for command in ("contrasts", "importance", "regions"):
        assert run(f"{command} {table} {flags} -o {tmp_path}/{command}.json".split()) == 0
    assert el.load(tmp_path / "contrasts.json").contrast("age").upper < 0
    assert run(f"report {table} --target time --event died".split()) == 2
    assert "no --model" in capsys.readouterr().err


@pytest.mark.parametrize("as_groups", [True, False])
def test_censoring_may_depend_on_the_groups_or_on_the_last_of_many_columns(as_groups):
    rng, n = np.random.default_rng(0), 2000
    X = pd.DataFrame(rng.normal(size=(n, 70))).add_prefix("v")
    X = X.assign(d=rng.integers(0, 2, n), frail=rng.integers(0, 2, n))
    times = rng.exponential(np.where(X["frail"], 1.7, 20))
    followed = rng.exponential(np.where(X["frail"] & X["d"], 1.5, 40))
    y, by = (np.minimum(times, followed), (times <= followed) * 1), X.pop("frail") if as_groups else None
    found = el.contrasts(None, X, ["d"], y=y, by=by, survival_at=3, controls=[])
    assert all(abs(entry.estimate) < 3 * entry.std_error for entry in found.entries)
