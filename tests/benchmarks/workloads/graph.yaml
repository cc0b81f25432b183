app:
  id: orders
  version: "1"
  graphs:
    - subscribes: order.placed
      activities:
        placed:
          type: trigger
          stats: {id: "{placed.input.data.orderId}"}
        validate:
          type: worker
          topic: validateOrder
          input: &order
            maps: {id: "{placed.output.data.orderId}", items: "{placed.output.data.orderItems}"}
          job: &status
            maps: {orderStatus: "{$self.output.data.orderStatus}"}
        pack: {type: worker, topic: packingService, input: *order, job: *status}
        ship: {type: worker, topic: shippingService, input: *order, job: *status}
        deliver: {type: worker, topic: deliveryService, input: *order, job: *status}
      transitions:
        placed: [{to: validate}]
        validate:
          - to: pack
            conditions: {match: [{expected: CONFIRMED, actual: "{$self.output.data.orderStatus}"}]}
        pack:
          - to: ship
            conditions: {match: [{expected: ReadyToShip, actual: "{$self.output.data.orderStatus}"}]}
        ship:
          - to: deliver
            conditions: {match: [{expected: ReadyToDelivery, actual: "{$self.output.data.orderStatus}"}]}
