# liteproc signal Dispatch --to order/ada
key: order
description: A basket that was paid for, on its way to the customer.

events:
  Create:
    schema:
      required: [items]
      properties:
        items:
          description: Quantities by listing.
          type: object
          additionalProperties: {type: integer, minimum: 1}

states:
  Placed:
    event: Create
    from: [_start]
    handler: openOrder
  Dispatched:
    event: Dispatch
    from: [Placed]
    handler: dispatchOrder
    documentation: Takes the items out of stock.
  Delivered:
    event: Deliver
    from: [Dispatched]
  Cancelled:
    event: Cancel
    from: [Placed]
