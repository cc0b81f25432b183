"""The microwave's entry procedures."""

import liteproc

COOKING_SECONDS = 30


def startTimer(task: liteproc.EntryTask) -> None:
    task.signal("TimerTimesOut", after=COOKING_SECONDS)


def stopTimer(task: liteproc.EntryTask) -> None:
    # Leaving a state cancels nothing by itself.
    task.cancel_signal()
