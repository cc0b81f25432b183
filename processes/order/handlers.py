"""The order process's handlers. Each reads `task.variables` and returns the variables that it sets."""

import liteproc


def validateOrder(task: liteproc.Task) -> dict[str, object]:
    # An order without items is rejected, and waits at pendingQueue until somebody corrects it.
    return {"orderStatus": "CONFIRMED" if task.variables["orderItems"] else "REJECTED"}


def packingService(task: liteproc.Task) -> dict[str, object]:
    return {"orderStatus": "ReadyToShip", "parcels": len(task.variables["orderItems"])}


def shippingService(task: liteproc.Task) -> dict[str, object]:
    # This key stays the same if the task runs again, so a carrier can tell a repeat from a second parcel.
    return {"orderStatus": "ReadyToDelivery", "trackingId": task.idempotency_key}


def deliveryService(task: liteproc.Task) -> dict[str, object]:
    return {"orderStatus": "COMPLETED"}
