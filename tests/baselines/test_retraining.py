"""The command that remakes the shipped weights: its time limits, its queues and its archives."""

import math
import shutil
import sys
import time

import pytest

from benchmarks.baselines import archives, publish, schedule, tasks
from benchmarks.baselines.clock import Step
from benchmarks.baselines.plan import BASELINES, PREDICTIONS, SHIPPED, sha256_of
from benchmarks.baselines.runs import Run


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names(queues):
    return [[run.baseline.name for run in queue] for queue in queues]


@pytest.mark.parametrize("jobs", [1, 2, 3, 8, 64])
def test_every_baseline_is_dealt_once_and_the_papers_models_come_first(jobs, tmp_path):
    queues = names(schedule.deal(BASELINES, jobs, tmp_path))
    assert len(queues) <= jobs
    assert sorted(name for queue in queues for name in queue) == sorted(BASELINES)
    for queue in queues:
        is_later = [not name.startswith(("jdm", "lenet")) for name in queue]
        assert is_later == sorted(is_later)


def test_a_baseline_brings_the_one_that_it_starts_from(tmp_path):
    assert names(schedule.deal(["sync-wide-field"], 8, tmp_path)) == [["sync-wide-field-start", "sync-wide-field"]]


def test_25_minutes_take_three_steps_and_every_one_plans_for_the_same_end():
    spent, planned, trained = 0, [], 0
    for _ in range(3):
        step = Step(started=0, spent=spent, limit=1500, step_limit=540)
        assert 20 < step.pause_at < step.stop_at < 540
        planned.append(trained + step.training_seconds(now=20))
        trained, spent = trained + step.pause_at - 20, spent + step.stop_at + 8
    assert step.is_last
    assert spent == 1500
    assert planned == pytest.approx([planned[0]] * 3)
    assert 1200 < planned[0] < trained - 100
    assert Step(0, 1e6, math.inf, 540).training_seconds(0) == math.inf


def test_a_queue_shares_its_time(tmp_path):
    (queue,) = schedule.deal(["sync-wide-field"], 1, tmp_path)
    assert schedule.allowed_seconds(queue, 900) == 600
    assert schedule.allowed_seconds(queue[1:], 450) == 450


def stand_in(monkeypatch, code):
    """Each task notes its name in the file `log`, and then runs the code."""
    noting = "import sys, time; print(*sys.argv[1:3], file=open('log', 'a'), flush=True); "
    monkeypatch.setattr(schedule, "TASK_COMMAND", (sys.executable, "-c", noting + code))


def test_a_task_that_hangs_is_killed_at_the_deadline(tmp_path, monkeypatch):
    stand_in(monkeypatch, "time.sleep(60 * (sys.argv[1] == 'train'))")
    monkeypatch.setattr("benchmarks.baselines.clock._PAUSING_SECONDS", 0)
    step = Step(time.time(), spent=1490, limit=1500, step_limit=540)
    work = schedule.Schedule(schedule.deal(["lenet-cwt12", "lenet-morl5"], 8, tmp_path), "cpu", step)
    work.run()
    assert time.time() < step.started + 10
    assert (tmp_path / "log").read_text().splitlines() == ["smoke-test lenet-cwt12", "train lenet-cwt12"]
    assert not work.failures


@pytest.mark.parametrize(("failing", "trained"), [("smoke-test", []), ("train", ["jdm", "pulse"])])
def test_a_failed_smoke_test_stops_all_training_and_a_failed_run_only_itself(failing, trained, tmp_path, monkeypatch):
    stand_in(monkeypatch, f"sys.exit(sys.argv[1:3] == ['{failing}', 'jdm'])")
    work = schedule.Schedule(schedule.deal(["jdm", "pulse"], 1, tmp_path), "cpu", Step(0, 0, math.inf, math.inf))
    work.run()
    assert work.failures == [f"{failing} jdm"]
    done = (tmp_path / "log").read_text().splitlines()
    assert done == ["smoke-test jdm", "smoke-test pulse", *(f"train {name}" for name in trained)]


def test_a_run_with_no_time_ends_with_weights_that_do_not_replace_better_ones(tmp_path, monkeypatch, capsys):
    run = Run(BASELINES["lenet-cwt12"], tmp_path / "runs")
    tasks.train(run, "cpu", minutes=0, pause_at=math.inf)
    assert "classifier: 0.0% of its full budget" in str(run)
    assert "| 2,048 | 0.0% |" in (run.folder / "card.md").read_text()
    monkeypatch.setattr(publish, "publish", lambda baseline, _: print("copied", baseline.name))
    publish.publish_trained(["lenet-cwt12", "jdm"], run.out, even_if_shorter=False)
    assert capsys.readouterr().out.splitlines() == [
        "Kept the shipped lenet-cwt12: it saw 100.0% of its full budget, and this run 0.0%.",
        "There is no finished run of jdm.",
    ]
    publish.publish_trained(["lenet-cwt12"], run.out, even_if_shorter=True)
    assert "copied lenet-cwt12" in capsys.readouterr().out


def test_archives_stay_under_16_mb_and_unpack_to_the_same_files(tmp_path):
    runs = [Run(baseline, tmp_path / "runs") for baseline in SHIPPED.values()]
    for run in runs:
        run.folder.mkdir(parents=True)
        shutil.copyfile(SHIPPED["sync-wide" if run.baseline.half_precision else run.baseline.name].shipped, run.weights)
    runs[0].scores("crml23").write_text("{}")
    small, huge = (PREDICTIONS / f"{sha256_of(runs[0].weights)[:12]}-{track}.parquet" for track in "ab")
    small.parent.mkdir(parents=True)
    small.write_bytes(b"rows")
    huge.write_bytes(bytes(16_000_000))
    packed = archives.pack(runs, tmp_path / "packed")
    assert max(path.stat().st_size for path in packed) < 16e6
    shutil.rmtree(small.parent)
    archives.unpack(packed, tmp_path / "back")
    assert list(small.parent.iterdir()) == [small]
    for path in (runs[0].scores("crml23"), *(run.weights for run in runs)):
        assert (tmp_path / "back" / path.relative_to(tmp_path / "runs")).read_bytes() == path.read_bytes()
    packed[0].write_bytes(packed[0].read_bytes().replace(b"\1\2", b"\2\1", 9))
    with pytest.raises(SystemExit, match="cannot be unpacked"):
        archives.unpack(packed, tmp_path / "damaged")
