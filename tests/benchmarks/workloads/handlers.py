"""The same trivial work as the peers' handlers do."""

import time


def validateOrder(task):
    return {"orderStatus": "CONFIRMED"}


def packingService(task):
    return {"orderStatus": "ReadyToShip"}


def shippingService(task):
    return {"orderStatus": "ReadyToDelivery"}


def deliveryService(task):
    return {"orderStatus": "COMPLETED"}


def count(task):
    return {"n": task.variables["n"] + 1}


def nothing(task):
    return None


def wait(task):
    time.sleep(0.05)


async def waitAsync(task):
    import asyncio

    await asyncio.sleep(0.05)


def deposit(task):
    return {"balance": task.variables.get("balance", 0) + task.event.data["amount"]}


async def nothingAsync(task):
    return None
