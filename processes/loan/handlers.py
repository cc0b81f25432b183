"""The loan's handlers. They stand in for a credit bureau and a bank, and what they print goes to the log."""

import liteproc

WATCH_LIST = {"Augustus Melmotte"}


def validateRequest(task: liteproc.Task) -> None:
    least, most = task.local["least"], task.local["most"]
    if not least <= task.variables["amount"] <= most:
        raise liteproc.TaskError(f"the amount must be from {least} to {most}", code=400)


def checkBackground(task: liteproc.Task) -> dict[str, object]:
    return {"flagged": task.variables["applicant"] in WATCH_LIST}


def checkCredit(task: liteproc.Task) -> dict[str, object]:
    cover = task.variables["income"] / task.variables["amount"]
    return {"score": min(850, 400 + round(100 * cover))}


def reserveFunds(task: liteproc.Task) -> dict[str, object]:
    print("reserved", task.variables["amount"])
    return {"reservation": task.idempotency_key}


def releaseFunds(task: liteproc.Task) -> None:
    print("released", task.variables["reservation"])


def payOut(task: liteproc.Task) -> dict[str, object]:
    if task.variables["account"] == "closed":
        raise liteproc.TaskError("the account is closed", code=422)
    print("paid", task.variables["amount"], "to", task.variables["account"])
    return {"outcome": "paid"}
