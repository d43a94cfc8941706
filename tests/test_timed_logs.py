"""Logs as historians export them: with times, gaps, repeats and bad cells, in several formats."""

from datetime import datetime, timedelta

import h5py
import numpy as np
import openpyxl
import polars as pl
import pytest

import mbrl
from mbrl.cli.main import main

COLUMNS = {"observation": "level", "action": "valve"}
# The period is 20 s. They cross midnight, into another month, and then leave a gap.
TIMES = [
    datetime(2026, 1, 31, 23, 59, 20) + timedelta(seconds=s) for s in (0, 20, 40, 60, 900, 920)
]
LEVELS, VALVES = [1.5, 2.5, 3.5, 4.5, 8.5, 9.5], [10, 20, 30, 40, 50, 60]
EXPECTED = [(1.5, 10, 2.5), (2.5, 20, 3.5), (3.5, 30, 4.5), (8.5, 50, 9.5)]


def steps(log):
    columns = (log.observations, log.actions, log.next_observations)
    return list(zip(*(column[:, 0].tolist() for column in columns), strict=True))


def lines(spell=str):
    return [f"{spell(t)},{y},{u}" for t, y, u in zip(TIMES, LEVELS, VALVES, strict=True)]


def read(folder, rows, header="Timestamp,level,valve", columns=None, **options):
    (folder / "log.csv").write_text("\n".join([header, *rows]))
    return mbrl.read_log(folder / "log.csv", COLUMNS | (columns or {}), **options)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%dT%H:%M:%S+01:00",
        "%Y/%m/%d %H:%M:%S UTC",
        "%d.%m.%Y %H:%M:%S",
        "%d.%m.%y %H:%M:%S",
        "%-m/%-d/%Y %-I:%M:%S %p",
        "%d-%b-%y %H:%M:%S",
        "%d %b %Y %H:%M:%S",
        "%H:%M:%S",
        "%s",
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_times_in_any_usual_form_give_the_order_the_period_and_the_gaps(tmp_path, form, order):
    log = read(tmp_path, lines(lambda time: time.strftime(form))[::order])
    assert (steps(log), log.period) == (EXPECTED, 20)
    assert log.truncated.tolist() == [False, False, True, True]


@pytest.mark.parametrize("dates", [("01/02", "02/02"), ("02/01", "02/02")])
def test_day_and_month_are_told_apart_at_midnight(tmp_path, dates):
    log = read(tmp_path, [f"{dates[0]}/2026 23:59,1,0", f"{dates[1]}/2026 00:00,2,0"])
    assert log.period == 60


@pytest.mark.parametrize(
    ("header", "form"),
    [("Zeit", "%F %T"), ("Date,Time", "%F,%T"), ("Uhr,Tag", "%T,%d.%m.%Y"), ("Time (sec)", "%s")],
)
def test_a_time_column_is_found_unnamed(tmp_path, header, form):
    rows = lines(lambda time: time.strftime(form))
    assert steps(read(tmp_path, rows[::-1], f"{header},level,valve")) == EXPECTED


def test_repeats_units_and_bad_cells_are_dropped_and_told(tmp_path):
    rows = lines()
    rows[2] = rows[2].replace("3.5", "I/O Timeout")
    log = read(tmp_path, [",m3,%", rows[0], *rows])
    assert steps(log) == [EXPECTED[0], EXPECTED[3]]
    assert log.notes == (
        "dropped rows without a time or an episode: 1, from line 2",
        "dropped rows that repeat another: 1, from line 4",
        "episodes ended at a gap in timestamp: 1",
        "dropped rows with a bad observation: 1, from line 6",
    )


def test_a_bad_action_costs_one_transition(tmp_path):
    rows = lines()
    rows[1] = rows[1].removesuffix("20") + "#N/A"
    assert steps(read(tmp_path, rows)) == [EXPECTED[0], *EXPECTED[2:]]


def test_the_hour_that_a_clock_repeats_is_left_out(tmp_path):
    hours = [*range(12), 11, *range(12, 20)]
    log = read(tmp_path, [f"2026-10-25 {hour:02}:00,{row},0" for row, hour in enumerate(hours)])
    assert log.observations[:, 0].tolist() == [*range(10), *range(13, 20)]
    assert (log.next_observations - log.observations == 1).all()


@pytest.mark.parametrize("labelled", [False, True])
def test_a_time_that_starts_again_begins_an_episode(tmp_path, labelled):
    rows = [f"{time},{10 * run + time},0,{run}" for run in range(3) for time in range(4)]
    log = read(tmp_path, rows, f"time,level,valve,{'episode' if labelled else 'other'}")
    assert log.observations[:, 0].tolist() == [0, 1, 2, 10, 11, 12, 20, 21, 22]


def test_irregular_rows_are_refused_or_resampled(tmp_path):
    # The level is twice the time. The valve is logged only when it moves.
    cells = [
        (0, 10),
        (1, ""),
        (3, 20),
        (4.5, ""),
        (5, 40),
        (6.2, ""),
        (100, 0),
        (101, ""),
        (102, ""),
    ]
    rows = [f"{time},{2 * time},{valve},1" for time, valve in cells]
    with pytest.raises(mbrl.InputError, match=r"irregular in time, .* period="):
        read(tmp_path, rows, "time,level,valve,reward")
    log = read(tmp_path, rows, "time,level,valve,reward", period=2)
    np.testing.assert_allclose(steps(log), [(0, 10, 4), (4, 15, 8), (8, 30, 12), (200, 0, 204)])
    assert log.rewards == pytest.approx([1.5, 0.5 + 2 / 3, 1 / 3 + 1 + 1 / 1.2, 2])


def test_the_shell_resamples_and_can_ignore_times(cwd, capsys):
    (cwd / "log.csv").write_text("\n".join(["time,obs,action", *lines()]))
    main(["transitions", "log.csv", "--period=10"])
    main(["transitions", "log.csv", "--column=time="])
    resampled, untimed = (line for line in capsys.readouterr().out.splitlines() if " in " in line)
    assert resampled.startswith("8 transitions in 2") and untimed.startswith("5 transitions in 1")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([f"08:0{row // 4},{row},0" for row in range(12)], "line 2: .* give finer times"),
        (["0,1,0", "1,2 m,0"], "line 3: level is '2 m'"),
        ([f"{row},Bad,0" for row in range(5)], "level is empty or bad in most rows"),
        (["2026-03-01 08:00,1,0", "2026-13-45 08:01,2,0"], "has '2026-13-45 08:01'"),
        (["soon,1,0", "later,2,0"], "most rows have no time in timestamp"),
    ],
)
def test_doubtful_times_get_a_message(tmp_path, rows, message):
    with pytest.raises(mbrl.InputError, match=message):
        read(tmp_path, rows)


def test_two_time_columns_need_a_choice(tmp_path):
    rows, header = lines(lambda time: f"{time},{time:%s}"), "stamp,time,level,valve"
    with pytest.raises(mbrl.InputError, match="several time columns, time, stamp"):
        read(tmp_path, rows, header)
    assert steps(read(tmp_path, rows, header, {"time": "stamp"})) == EXPECTED


def test_a_frame_a_parquet_file_and_a_workbook_read_as_the_csv_does(tmp_path):
    frame = pl.DataFrame({"When": TIMES, "level": LEVELS, "valve": VALVES}).reverse()
    frame.write_parquet(tmp_path / "log[1].parquet")
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet("Data")
    for row in [["Tank 3"], [], frame.columns, *frame.rows()]:
        sheet.append(row)
    book.save(tmp_path / "log.XLSX")
    arrays = {"When": np.array(TIMES, "M8[s]"), "level": LEVELS, "valve": VALVES}
    for source in (frame, arrays, tmp_path / "log[1].parquet", tmp_path / "log.XLSX"):
        assert steps(mbrl.read_log(source, COLUMNS)) == EXPECTED

    book.copy_worksheet(sheet)
    book.save(tmp_path / "twice.xlsx")
    with pytest.raises(mbrl.InputError, match="in the sheets Data and Data Copy"):
        mbrl.read_log(tmp_path / "twice.xlsx", COLUMNS)


def test_d4rls_layout_is_read_and_no_other_file_through_it(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["secret"] = np.ones(3)
    with h5py.File(tmp_path / "log.hdf5", "w") as file:
        file["observations"], file["next_observations"] = [[0, 1], [1, 2], [7, 7]], np.eye(3, 2) + 1
        file["actions"], file["infos/qpos"] = np.zeros((3, 1)), np.zeros(3)
        file["terminals"], file["timeouts"] = [False, True, False], [False, False, True]
        file["rewards"] = h5py.ExternalLink(tmp_path / "other.h5", "secret")
    log = mbrl.read_log(tmp_path / "log.hdf5")
    assert (log.terminated.tolist(), log.rewards) == ([False, True, False], None)


@pytest.mark.parametrize("name", ["log.parquet", "log.xlsx", "log.h5"])
def test_a_damaged_file_is_refused_by_name(tmp_path, name):
    (tmp_path / name).write_bytes(b"PAR1\x15\x04\x15\x80\x01PAR1")
    with pytest.raises(mbrl.InputError, match=f"{name} is damaged, or is no"):
        mbrl.read_log(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "0,1,20.5\n1,0,21.5\n2,1,22.5\n",
        "Test 7, in the morning\n\n0;1;20,5\n1;0;21,5\n2;1;22,5\n",
        "t\tu\ty\n0\t1\t20.5\n1\t0\t21.5\n2\t1\t22.5\n",
    ],
)
def test_columns_by_place_need_no_header(tmp_path, text):
    (path := tmp_path / "step.csv").write_text(text)
    log = mbrl.read_log(path, {"time": "column 1", "action": "column 2", "observation": "Column 3"})
    assert (log.observations.tolist(), log.actions.tolist()) == ([[20.5], [21.5]], [[1], [0]])
    with pytest.raises(mbrl.InputError, match="ask for 'column 1' to 'column 3'"):
        mbrl.read_log(path)
