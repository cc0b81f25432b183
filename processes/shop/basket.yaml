# liteproc signal Change --to basket/ada --var listing=main-1 --var quantity=2
# liteproc signal Checkout --to basket/ada
# liteproc signal Payment --to basket/ada
key: basket
description: What one customer is about to buy. It times out when it is left alone for a day.

events:
  Change:
    schema:
      required: [listing, quantity]
      properties:
        listing: {type: string}
        quantity: {type: integer, description: How many to put in. A negative number takes some out.}

states:
  Created:
    event: Create
    from: [_start]
    handler: createBasket
  Empty:
    event: Clear
    from: [Created, Changed, TimedOut]
    handler: emptyBasket
  Changed:
    event: Change
    from: [Empty, Changed]
    handler: changeBasket
    documentation: Clears the basket if nothing is left, and times out after a day.
  CheckedOut:
    event: Checkout
    from: [Changed]
    handler: awaitPayment
    documentation: Times out after a day.
  Paid:
    event: Payment
    from: [CheckedOut]
    handler: placeOrder
    documentation: Creates an order with the basket's id.
  TimedOut:
    event: Timeout
    from: [Changed, CheckedOut]
