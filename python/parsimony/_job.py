"""Runs a job on a thread of its own, while the caller's shows its progress and hears Ctrl-C.

GNU OpenMP's threads end with the one that started them, so a process may also fork after a job.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any, TypeVar

from . import _core

Result = TypeVar("Result")

POLL_SECONDS = 0.1
BAR_WIDTH = 16
# A stage is first shown after this long, so that quick ones are never seen.
SECONDS_TO_BAR, SECONDS_BETWEEN_LOG_LINES = 0.5, 10


class Display:
    """A bar in a terminal or a notebook, and a line now and then in a log."""

    def __init__(self) -> None:
        self.out = sys.stderr
        self.has_bar = self.out.isatty() or "ipykernel" in sys.modules
        self.drawn = 0
        self.stage, self.start, self.done_at_start, self.due = "", 0.0, 0, 0.0

    def say(self, line: str) -> None:
        self.erase()
        print(line, file=self.out, flush=True)

    def show(self, stage: str, done: int, total: int, status: str, ended: bool) -> None:
        now = time.monotonic()
        if ended or total <= 0:
            self.stage = ""
            return self.erase()
        if stage != self.stage:
            self.stage, self.start, self.done_at_start = stage, now, done
            self.due = now + (SECONDS_TO_BAR if self.has_bar else SECONDS_BETWEEN_LOG_LINES)
        if now < self.due:
            return
        count = f"{done}/{total}{self.time_left(now, done, total)}  {status}".rstrip()
        if not self.has_bar:
            self.due = now + SECONDS_BETWEEN_LOG_LINES
            return self.say(f"{stage}: {count}")
        line = f"{stage} [{'=' * (BAR_WIDTH * done // total):<{BAR_WIDTH}}] {count}"
        print("\r" + line.ljust(self.drawn), end="", file=self.out, flush=True)
        self.drawn = len(line)

    def time_left(self, now: float, done: int, total: int) -> str:
        if done <= self.done_at_start:
            return ""
        left = int((now - self.start) * (total - done) / (done - self.done_at_start))
        return f"  {left // 3600}:{left // 60 % 60:02}:{left % 60:02} left"

    def erase(self) -> None:
        # With spaces, since a notebook does not know the terminal's code for it.
        if self.drawn:
            print("\r" + " " * self.drawn + "\r", end="", file=self.out, flush=True)
        self.drawn = 0


def run(
    job: Callable[..., Result],
    *arguments: Any,
    verbose: bool,
    writes: bool = False,
    notes: list[str] | None = None,
) -> Result:
    """Returns job(a watch, *arguments), and appends what it remarks to `notes`.

    After Ctrl-C, a job that `writes` the user's files is waited for, so that none changes later.
    Any other stops in the background.
    """
    watch, display = _core.Watch(), Display() if verbose and sys.stderr else None
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(job(watch, *arguments))
        except BaseException as error:
            outcome.set_exception(error)

    thread = Thread(target=work, name="parsimony")
    try:
        thread.start()
        finished = False
        while not finished:
            finished = bool(wait([outcome], POLL_SECONDS).done)
            lines, progress = watch.collect()
            if notes is not None:
                notes += lines
            if display:
                for line in lines:
                    display.say(line)
                if progress:
                    display.show(*progress)
    except BaseException:
        watch.stop()
        if writes and thread.is_alive():
            wait([outcome])
        raise
    finally:
        if display:
            display.erase()
    thread.join()
    return outcome.result()
