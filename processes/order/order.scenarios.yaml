# liteproc test orderProcess
input:
  orderId: A-1
  orderItems: [{sku: kettle, quantity: 1}]
  shippingAddress: Unit 4, Canal Wharf
  deliveryAddress: 9 Orchard Lane
mocks:
  validateOrder: {returns: {orderStatus: CONFIRMED}}
  packingService: {returns: {orderStatus: ReadyToShip}}
  shippingService: {returns: {orderStatus: ReadyToDelivery}}
  deliveryService: {returns: {orderStatus: COMPLETED}}

scenarios:
  the real handlers deliver an order:
    real: [validateOrder, packingService, shippingService, deliveryService]
    expect:
      status: completed
      path: [validateOrder, packingService, shippingService, deliveryService]
      variables: {orderStatus: COMPLETED, parcels: 1}

  a rejected order waits until somebody corrects it:
    mocks:
      validateOrder: {returns: {orderStatus: REJECTED}}
    steps:
      - expect: {status: waiting, task: pendingQueue}
      - resume: {orderStatus: CONFIRMED}
    expect: {status: completed}

  a missing address stops the order after packing:
    input: {shippingAddress: null}
    steps:
      - expect: {status: failed, task: shippingService, error: shippingAddress}
      - resume: {shippingAddress: 1 Dock Road}
    expect:
      status: completed
      path: [validateOrder, packingService, shippingService, deliveryService]

  packing and shipping are tried again when they are not ready:
    mocks:
      packingService:
        - returns: {orderStatus: OutOfBoxes}
        - returns: {orderStatus: ReadyToShip}
      shippingService:
        - returns: {orderStatus: NoVan}
        - returns: {orderStatus: ReadyToDelivery}
    steps:
      - resume: {}
      - resume: {}
    expect:
      status: completed
      path: [validateOrder, packingService, packingService, shippingService, shippingService, deliveryService]
