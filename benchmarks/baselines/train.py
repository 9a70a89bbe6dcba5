"""Smoke-test, train, score and pack every baseline. Each call is one step: repeat it while it prints "Paused".

    python -m benchmarks.baselines.train

With CUDA each gets its full budget, or as much as fits in 25 minutes, in steps of 9. On a CPU each gets the shorter
budget of `plan.py`, with no other limit. Nothing in the package changes until `publish` is run.
"""

import argparse
import math
import time
from pathlib import Path

_GPU_MINUTES, _GPU_STEP_MINUTES = 25, 9
_CORES_FOR_A_QUEUE = 2  # One drives the GPU, and one makes entries.


def _minutes(text: str) -> float:
    if not float(text) >= 1:
        raise argparse.ArgumentTypeError(f"{text} is too short to start and stop in; give 1 or more, or inf")
    return float(text)


def main() -> None:
    started = time.time()  # Importing PyTorch counts against the limits too.
    from benchmarks.baselines.archives import pack
    from benchmarks.baselines.clock import Step
    from benchmarks.baselines.plan import BASELINES, DATA
    from benchmarks.baselines.runs import Run
    from benchmarks.baselines.schedule import Schedule, deal
    from crml.errors import CrmlError
    from crml.storage.folder import sole_writer
    from crml.system.outputs import check_folder, write_whole
    from crml.system.workers import check_jobs
    from crml_baselines.devices import choose_device, describe

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=BASELINES, default=list(BASELINES), metavar="NAME")
    parser.add_argument("--out", type=Path, default=DATA / "runs", metavar="DIR", help="default: %(default)s")
    parser.add_argument("--archives", type=Path, metavar="DIR", help="default: archives, in --out")
    parser.add_argument("--minutes", type=_minutes, metavar="N", help="for all steps together")
    parser.add_argument("--step-minutes", type=_minutes, metavar="N")
    parser.add_argument("--jobs", type=int, metavar="N", help="runs at once; default: half the cores, or 1 on a CPU")
    parser.add_argument("--device", help="default: cuda if there is one, or else cpu")
    options = parser.parse_args()
    try:
        device, out = choose_device(options.device), check_folder(options.out)
        archives = check_folder(options.archives or out / "archives")
        if device.type == "cpu":
            minutes, step_minutes, jobs = math.inf, math.inf, 1
        else:
            minutes, step_minutes, jobs = _GPU_MINUTES, _GPU_STEP_MINUTES, check_jobs(None) // _CORES_FOR_A_QUEUE
        queues = deal(options.only, check_jobs(options.jobs or max(jobs, 1)), out)
        with sole_writer(out):
            record = out / "seconds-spent.txt"
            spent = float(record.read_text()) if record.exists() else 0
            step = Step(started, spent, 60 * (options.minutes or minutes), 60 * (options.step_minutes or step_minutes))
            schedule = Schedule(queues, str(device), step)
            print(f"On {describe(device)}, {len(queues)} at once.", flush=True)
            try:
                schedule.run()
                print(*schedule.runs, sep="\n")
                for path in pack([Run(baseline, out) for baseline in BASELINES.values()], archives):
                    print(f"Packed {path}, {path.stat().st_size / 1e6:.1f} MB.")
            finally:
                spent += time.time() - started
                write_whole(record, f"{spent:.1f}\n".encode())
    except CrmlError as error:
        parser.error(str(error))
    if schedule.failures:
        raise SystemExit(f"Failed: {', '.join(schedule.failures)}. Mend that, or leave it out with --only.")
    if all(run.is_trained and not run.unscored_tracks for run in schedule.runs):
        print(f"Finished in {spent / 60:.1f} minutes.")
    elif step.is_last:
        print(f"Out of time after {spent / 60:.1f} minutes. What is trained is packed; a larger --minutes goes on.")
    else:
        print(f"Paused after {spent / 60:.1f} minutes. Run the same command again.")


if __name__ == "__main__":
    main()
