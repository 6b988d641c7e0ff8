import json

import numpy as np
import pandas as pd
import pytest
from support import shared, softarm, words

from controller import UserError
from controller.rig import Rig
from tuning.data.recordings import load_recordings

RIG = Rig()
PRESSURES, MARKERS = RIG.state_names[:4], RIG.state_names[4:]


@pytest.fixture
def log(recordings):
    return pd.read_csv(next(recordings.glob("*.csv"))).iloc[:200]


@pytest.fixture
def load(tmp_path):
    def load(content):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / "log.csv").write_bytes(text.encode())
        return load_recordings([tmp_path / "log.csv"], RIG)[0]

    return load


def real(name):
    return load_recordings([shared(f"real/{name}.csv")], RIG)[0]


def test_clean_babbling_is_read_unchanged(recordings):
    (recording,) = load_recordings([recordings], RIG)
    table = pd.read_csv(recording.path)
    assert not recording.repairs
    np.testing.assert_allclose(
        np.vstack([r.observations for r in recording.runs]), table[RIG.state_names]
    )
    np.testing.assert_allclose(
        np.vstack([r.valves for r in recording.runs]), table[RIG.valve_names]
    )


SAVED = {
    "semicolons and decimal commas": lambda log: log.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda log: log.to_csv(index=False, decimal=","),
    "tabs and CR": lambda log: log.to_csv(index=False, sep="\t", lineterminator="\r"),
    "mark and CRLF": lambda log: "\ufeff" + log.to_csv(index=False, lineterminator="\r\n"),
    "lower case": lambda log: log.to_csv(index=False).lower(),
    "title": lambda log: 'Arm 2, "time" trial;;\n\n' + log.to_csv(index=False),
    "empty rows": lambda log: log.to_csv(index=False).replace("\n", "\n\n,,,\n"),
    "spaces": lambda log: log.to_csv(index=False).replace(",", " , "),
    "trailing commas": lambda log: log.to_csv(index=False).replace("\n", ",\n"),
    "order and extras": lambda log: log.iloc[:, ::-1].assign(note="a, b").to_csv(),
    "booleans": lambda log: log.astype({"PUMP": bool}).to_csv(index=False).upper(),
    "no supply columns": lambda log: log.drop(columns=["PUMP", "GATE"]),
    "header twice": lambda log: log[:90].to_csv(index=False) + log[90:].to_csv(index=False),
    "row twice": lambda log: pd.concat([log[:50], log[49:]]),
    "epoch time": lambda log: log.assign(TIME=log.TIME + 1.7e9),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_is_saved_the_result_is_the_same(log, load, way):
    (clean,), (other,) = load(log).runs, load(SAVED[way](log)).runs
    np.testing.assert_allclose(other.observations, clean.observations, atol=1e-9)
    np.testing.assert_allclose(other.valves, clean.valves, atol=1e-9)


def scaled(log, columns, factor, offset=0):
    return log.assign(**{name: log[name] * factor + offset for name in columns})


def with_cell(log, column, value):
    log = log.astype({column: object})
    log.loc[10, column] = value
    return log


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: scaled(log, PRESSURES, 1000), "M1-PL.*like Pa"),
        (lambda log: scaled(log, PRESSURES[2:], 0.145), "M2-PL.*like psi"),
        (lambda log: scaled(log, PRESSURES, 1, -101), "gauge"),
        (lambda log: scaled(log, PRESSURES, 0, -1), "sensor is dead"),
        (lambda log: scaled(log, MARKERS, 10), "like mm"),
        (lambda log: scaled(log, MARKERS, 0.01), "like metres"),
        (lambda log: scaled(log, ["TIME"], 1000), "milliseconds"),
        (lambda log: scaled(log, RIG.valve_names, 100), "from 0 to 1"),
        (lambda log: log[::-1], "recorded order"),
        (lambda log: log.drop(columns="M2-AR-IN"), "lacks the columns M2-AR-IN"),
        (lambda log: log.assign(M11X=0), "--rig"),
        (lambda log: log.assign(time=0), "two columns named TIME"),
        (lambda log: with_cell(log, "M3X", "oops"), "line 12: M3X is 'oops'"),
        (lambda log: with_cell(log, "TIME", "1,234"), "line 12: TIME is '1,234'"),
        (lambda log: log.to_csv(index=False).replace(".", ","), "semicolons"),
        (lambda log: log.assign(GATE=""), "GATE hold no numbers"),
        (lambda log: log[:1], "no usable rows"),
        (lambda log: "", "empty"),
        (lambda log: "just some words\n", "no header"),
    ],
)
def test_what_cannot_be_read_names_its_cause(log, load, spoil, message):
    with pytest.raises(UserError, match=message):
        load(spoil(log))


def test_an_inlet_fills_only_with_pump_and_gate(log, load):
    log = log.assign(PUMP=np.arange(200) % 2, GATE=np.arange(200) // 100)
    valves = log[RIG.valve_names].to_numpy(copy=True)
    valves[:, 0::2] *= (log.PUMP * log.GATE).to_numpy()[:, None]
    np.testing.assert_allclose(load(log).runs[0].valves, valves)


def test_resampling_keeps_ramps_and_open_time(log, load):
    time = np.r_[0, np.cumsum(np.random.default_rng(0).uniform(0.35, 0.6, 199))]
    inlet = (np.arange(200) % 7 < 3) * (np.arange(200) < 190)
    (run,) = load(
        log.assign(**{"TIME": time, "M1-PL": 100 + 0.1 * time, "M1-AL-IN": inlet * 1})
    ).runs
    np.testing.assert_allclose(run.observations[:, 0], 100 + 0.05 * np.arange(len(run.valves)))
    assert run.valves[:, 0].sum() * 0.5 == pytest.approx(np.diff(time) @ inlet[:-1], abs=1e-4)


def test_a_pause_starts_a_new_run(log, load):
    assert [len(run.valves) for run in load(log.drop(range(80, 100))).runs] == [80, 100]


@pytest.mark.parametrize(
    ("column", "rows", "jump"),
    [
        ("M1-PR", [40], 4),
        ("M2-PL", [40, 42], -4),
        ("M2-PR", [70, 71], 9),
        ("M10X", [99], 3),
        ("M4Y", [5], np.nan),
    ],
)
def test_glitches_are_mended_and_nothing_else(log, load, column, rows, jump):
    spoiled = log.copy()
    spoiled.loc[rows, column] += jump
    recording = load(spoiled)
    assert [(r.columns, r.first_line) for r in recording.repairs] == [(column, r + 2) for r in rows]
    np.testing.assert_allclose(recording.runs[0].observations, log[RIG.state_names], atol=0.5)


@pytest.mark.parametrize(
    ("columns", "value"), [(["M2-PL"], -1), (["M7X", "M7Y"], 0), (MARKERS, np.nan)]
)
def test_dead_sensors_split_the_run(log, load, columns, value):
    log.loc[60:79, columns] = value
    recording = load(log)
    assert [len(run.valves) for run in recording.runs] == [60, 120]
    assert [(r.kind, r.first_line, r.last_line) for r in recording.repairs] == [("missing", 62, 81)]


def test_a_sensor_that_sticks_while_its_chamber_fills_is_missing(log, load):
    log.loc[150:, ["M1-PL", "M1-AL-IN", "M1-AL-OUT"]] = [log.loc[150, "M1-PL"], 1, 0]
    assert [len(run.valves) for run in load(log).runs] == [151]


def test_real_recordings():
    facts = json.loads(softarm("inspect", shared("real/recordings"), "--json").stdout)
    assert (facts["runs"], facts["max_pressure"]) == (7, 116.791)
    assert 2700 < facts["samples"] < 2800 and facts["repairs"] < 10
    assert any("task-space targets" in gap for gap in facts["coverage_gaps"])


def test_real_spikes_and_crosstalk_keep_their_run():
    recording = real("faulty/spikes_and_crosstalk")
    (run,) = recording.runs
    assert len(recording.repairs) == 17
    assert np.abs(np.diff(run.observations[:, :4], axis=0)).max() < 0.35


def test_real_overpressure_is_told_from_the_glitch():
    text = words(softarm("inspect", shared("real/faulty/overpressure.csv")).stdout)
    assert "glitch in M1-PL: 192.40" in text
    assert "real overpressure in M2-PL: past 118 kPa, up to 124.7" in text
    assert real("faulty/overpressure").max_pressure_kpa == 124.716


def test_real_dead_sensors_are_never_a_pressure():
    recording = real("faulty/dead_sensors")
    assert recording.runs[0].observations[:, :4].min() > 100
    assert (recording.repairs[-1].kind, recording.repairs[-1].last_line) == ("missing", 87)


@pytest.mark.parametrize(
    ("name", "message"), [("header_only", "no rows"), ("no_markers", "marker columns M1X, M1Y")]
)
def test_real_unusable_files(name, message):
    assert message in words(softarm("inspect", shared(f"real/faulty/{name}.csv"), ok=False).stderr)
