"""Speed-up over Dask workers on this machine, and how fast the one owner lands their results."""

import json
import subprocess
import time
from contextlib import ExitStack, contextmanager
from functools import partial

from bench.tools import PROGRAMS, Row, alternate, ms, one_liners, scratch

TASKS, SECONDS, SLOTS = 64, 2, 4
LANDINGS = 200
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
# Dask watching itself would cost each of these "machines" a tenth of a core that they all share.
QUIET = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
}


@contextmanager
def cluster(place, workers):
    """A scheduler's address. Each worker has a HOME of its own."""
    processes, file = [], place.root / "scheduler.json"

    def start(name, ready, *arguments):
        home = place.root / name
        home.mkdir()
        env, log = place.env | QUIET | {"HOME": str(home)}, home / "log"
        with log.open("wb") as output:
            argv = [PROGRAMS / "dask", *arguments, *LOOPBACK]
            process = subprocess.Popen(argv, cwd=home, env=env, stdout=output, stderr=output)
        processes.append(process)
        while ready not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)

    try:
        start("scheduler", "Scheduler at", "scheduler", "--port", "0", "--scheduler-file", file)
        for number in range(workers):
            how = ("--scheduler-file", file, "--no-nanny", "--nthreads", str(SLOTS))
            start(f"worker{number}", "Registered to", "worker", *how)
        yield json.loads(file.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def warm_up(place, slots):
    """As on a cluster in daily use, each slot has its workspace and each worker its cache."""
    tasks = [
        {"id": n, "title": "Warm up", "command": f"sleep 2; touch {n}"} for n in range(1, slots + 1)
    ]
    place.workflow("warm", tasks, maxConcurrency=slots)
    place.run(["git", "cdg", "run", "warm"])


def run(kept, model, workers, tasks, lands=True):
    """The seconds of a whole `git cdg run`. Results that do not land wait for review."""
    place = kept.enter_context(scratch(like=model))
    with cluster(place, workers) as address:
        place.run(["git", "config", "cdg.cluster", address])
        warm_up(place, workers * SLOTS)
        accepted = "always" if lands else "none"
        place.workflow("wf", tasks, maxConcurrency=workers * SLOTS, taskAutoAccepted=accepted)
        place.settle()
        seconds = place.time(["git", "cdg", "run", "wf"], check=lands)
        branches = ["integration"] if lands else [f"task/{task['id']}" for task in tasks]
        files = [place.sh(f"git ls-tree --name-only cdg/wf/{branch} out/") for branch in branches]
        assert sorted("".join(files).split()) == sorted(f"out/{task['id']}.txt" for task in tasks)
        return seconds


def speed_up(kept, model, lands):
    tasks = one_liners(TASKS, chain=False)
    for task in tasks:
        task["command"] = f"sleep {SECONDS}; {task['command']}"
    work = f"{TASKS} tasks of {SECONDS} s, {'landed' if lands else 'left for review'}"
    sides = [partial(run, kept, model, workers, tasks, lands) for workers in (1, 2, 4)]
    one, *more = alternate(3, *sides)
    ideal = TASKS * SECONDS / SLOTS  # A slow run on one worker would flatter the others.
    yield Row(
        f"{work}, 1 worker", ms(one), f"at most 1.25x the {ms(ideal)} waited", ideal / one >= 0.8
    )
    for workers, seconds in zip((2, 4), more, strict=True):
        share = one / seconds / workers
        measured = f"{share:.0%} of linear ({ms(seconds)} against {ms(one)} on 1)"
        yield Row(f"{work}, {workers} workers", measured, "at least 80%", share >= 0.8)


def landing_rate(kept, model):
    """The workers share this machine's cores with the owner, so the rate is a lower bound."""
    rate = LANDINGS / run(kept, model, 2, one_liners(LANDINGS, chain=False))
    work = f"the owner's landing rate: {LANDINGS} instant tasks, 2 workers"
    yield Row(work, f"{rate:.1f} a second", "at least 5 a second", rate >= 5)


def rows():
    # No round is deleted before the last is timed. Without a journal, ext4 is slow to create
    # files after a large deletion, as it steps over each inode that was freed lately.
    with scratch(100) as model, ExitStack() as kept:
        yield from speed_up(kept, model, lands=False)
        yield from speed_up(kept, model, lands=True)
        yield from landing_rate(kept, model)
