"""An account's entry procedures. What each returns is merged into the account's variables."""

import liteproc


def openAccount(task: liteproc.EntryTask) -> dict[str, object]:
    return {**task.event.data, "balance": 0}


def changeBalance(task: liteproc.EntryTask) -> dict[str, object]:
    sign = -1 if task.event.name == "Withdrawal" else 1
    return {"balance": task.variables["balance"] + sign * task.event.data["amount"]}


def transfer(task: liteproc.EntryTask) -> None:
    # Both signals are stored with this transition or not at all, so a crash cannot lose the money between.
    money = {"amount": task.event.data["amount"]}
    task.signal("Withdrawal", money)
    task.signal("Deposit", money, to=f"account/{task.event.data['to']}")
