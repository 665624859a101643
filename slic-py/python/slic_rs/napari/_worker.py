"""Runs work off the window's thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from qtpy.QtCore import QCoreApplication, QObject, Qt, Signal

from ._supervoxels import Report

Result = TypeVar("Result")


class Cancelled(Exception):
    """Ends a task from within, when it next reports."""


@dataclass(eq=False)
class _Task:
    work: Callable[[Report], Any]
    then: Callable[[Any], None]
    is_cancelled: bool = False
    stage: str = ""
    fraction: float = 0

    def report(self, stage: str, fraction: float) -> None:
        if self.is_cancelled:
            raise Cancelled
        self.stage = stage
        self.fraction = fraction


class Worker(QObject):
    """A thread that runs one task at a time. Of those that arrive meanwhile, it runs only the last."""

    changed = Signal()
    """It has begun or ended a task."""
    failed = Signal(object)
    _ended = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1, "slic-worker")
        self.running: _Task | None = None
        self._waiting: _Task | None = None
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        # Python waits for the thread before it exits.
        QCoreApplication.instance().aboutToQuit.connect(self.cancel)

    def run(self, work: Callable[[Report], Result], then: Callable[[Result], None]) -> None:
        """Call `work` in the background, and `then` with its result on the window's thread."""
        self._waiting = _Task(work, then)
        if self.running is None:
            self._start_next()
            self.changed.emit()

    def cancel(self) -> None:
        """No task that has been given so far will have an effect on the window."""
        self._waiting = None
        if self.running:
            self.running.is_cancelled = True

    def _start_next(self) -> None:
        self.running = self._waiting
        self._waiting = None
        if self.running:
            self._thread.submit(self._work_on, self.running)

    def _work_on(self, task: _Task) -> None:
        try:
            self._ended.emit(task.work(task.report), None)
        except Exception as error:
            self._ended.emit(None, error)

    def _deliver(self, result: object, error: Exception | None) -> None:
        task = self.running
        self._start_next()
        try:
            if task and not task.is_cancelled:
                if error:
                    raise error
                task.then(result)
        except Exception as failure:
            self.failed.emit(failure)
        self.changed.emit()
