"""The workers of the approval app. Each gets its mapped input, and returns the data of its reply."""

import liteproc


@liteproc.handler("order.confirm")
def confirm(task: liteproc.Task) -> dict[str, str]:
    return {"notice": f"Order {task.variables['id']} is confirmed."}


@liteproc.handler("order.decline")
def decline(task: liteproc.Task) -> dict[str, str]:
    return {"notice": f"Order {task.variables['id']} is declined: {task.variables['reason']}."}
