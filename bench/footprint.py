"""The runner's memory and idle CPU, and the size of the state."""

import time
from contextlib import suppress

import psutil

from bench.tools import Row, one_liners, scratch

MB = 1e6


def peak_memory(place, name):
    following, runner, peak = place.start("git", "cdg", "run", name), place.runner(), 0
    while following.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, runner.memory_info().rss)
        time.sleep(0.05)
    assert following.returncode == 0
    return peak / MB


def memory_row(work, peak):
    return Row(work, f"{peak:.0f} MB", "under 100 MB", peak < 100)


def thousand():
    with scratch() as place:
        place.workflow("wf", one_liners(1000, chain=False))
        yield memory_row("the runner, 1,000 tasks", peak_memory(place, "wf"))
        place.settle()
        place.sh("git gc -q")
        objects = "git rev-list --objects cdg/wf/state --not cdg/wf/integration"
        size = int(place.sh(f"{objects} | git pack-objects -q --stdout | wc -c")) / MB
        yield Row(
            "the state of 1,000 finished tasks, packed", f"{size:.1f} MB", "under 5 MB", size < 5
        )


def noisy():
    with scratch() as place:
        place.workflow("wf", [{"id": 1, "command": "yes 'a line' | head -c 1000000000; touch a"}])
        yield memory_row("the runner, an agent that prints 1 GB", peak_memory(place, "wf"))


def idle():
    """Long enough to take in a live snapshot of each task."""
    with scratch() as place:
        work = "while :; do date >> log; date; sleep 1; done"
        place.workflow("wf", [{"id": number, "command": work} for number in range(1, 5)])
        place.run(["git", "cdg", "dag", "submit", "wf"])
        runner = place.runner()
        time.sleep(5)
        began, used = time.monotonic(), sum(runner.cpu_times()[:4])
        time.sleep(60)
        share = 100 * (sum(runner.cpu_times()[:4]) - used) / (time.monotonic() - began)
        place.run(["git", "cdg", "dag", "kill", "wf"])
        work = "the runner and its git processes, while 4 agents work"
        yield Row(work, f"{share:.2f}% of a core", "under 1%", share < 1)
