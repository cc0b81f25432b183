"""A stand-in for a hotel's API. Its moods follow from the booking's id, so every batch goes the same way."""

from zlib import crc32

import liteproc


def bookRoom(task: liteproc.Task) -> dict[str, object]:
    luck = crc32(task.variables["bookingId"].encode())
    # One booking in 10 is turned away once, one in 100 twice, and one in 1,000 three times.
    if task.attempt <= 3 and luck % 10**task.attempt == 0:
        raise liteproc.TaskError("the hotel's API is busy", code=503)
    if luck % 50 == 1:
        raise liteproc.TaskError("no room is free", code=409)
    return {"confirmation": f"{luck:08X}"}
