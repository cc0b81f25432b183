"""The entry procedures of the shop's five machines."""

from datetime import timedelta

import liteproc

PATIENCE = timedelta(days=1)

# Products, catalogues and listings


def keepDetails(task: liteproc.EntryTask) -> dict[str, object]:
    return task.event.data


def changeProduct(task: liteproc.EntryTask) -> dict[str, object]:
    for listing in task.entities("listing", tags={"product": task.key}):
        task.signal("ChangeProductDetails", task.event.data, to=listing.address)
    return task.event.data


def restock(task: liteproc.EntryTask) -> None:
    change = task.event.data
    listing = f"listing/{task.key}-{change['product']}"
    offer = {"catalogue": task.key, "product": change["product"], "price": change["price"]}
    task.signal("Create", offer, to=listing)  # A listing that exists ignores this.
    task.signal("ChangeQuantity", {"quantity": change["quantity"]}, to=listing)


def createListing(task: liteproc.EntryTask) -> dict[str, object]:
    address = f"product/{task.event.data['product']}"
    product = task.entity(address)
    if product is None:
        raise liteproc.TaskError(f"there is no {address}. Create it, then resume this listing")
    return {**product.variables, **task.event.data, "quantity": 0}


def changeQuantity(task: liteproc.EntryTask) -> dict[str, object]:
    return {"quantity": task.variables["quantity"] + task.event.data["quantity"]}


# Baskets


def createBasket(task: liteproc.EntryTask) -> None:
    task.signal("Clear")


def emptyBasket(task: liteproc.EntryTask) -> dict[str, object]:
    task.cancel_signal()
    return {"items": {}}


def changeBasket(task: liteproc.EntryTask) -> dict[str, object]:
    items, listing = task.variables["items"], task.event.data["listing"]
    items[listing] = items.get(listing, 0) + task.event.data["quantity"]
    if items[listing] <= 0:
        del items[listing]
    if items:
        task.signal("Timeout", after=PATIENCE)  # This replaces the timeout of the change before.
    else:
        task.signal("Clear")
    return {"items": items}


def awaitPayment(task: liteproc.EntryTask) -> None:
    task.signal("Timeout", after=PATIENCE)


def placeOrder(task: liteproc.EntryTask) -> None:
    task.signal("Create", {"items": task.variables["items"]}, to=f"order/{task.key}")


# Orders


def openOrder(task: liteproc.EntryTask) -> dict[str, object]:
    return {"items": task.event.data["items"], "placed": task.now.isoformat()}


def dispatchOrder(task: liteproc.EntryTask) -> None:
    for listing, quantity in task.variables["items"].items():
        task.signal("ChangeQuantity", {"quantity": -quantity}, to=f"listing/{listing}")
