# liteproc test order
real: true

scenarios:
  dispatch takes the items out of stock:
    steps:
      - {signal: Create, to: product/1, data: {name: Teapot}}
      - {signal: Change, to: catalogue/main, data: {product: "1", quantity: 4, price: 1900}}
      - {signal: Create, data: {items: {main-1: 3}}}
      - signal: Dispatch
      - signal: Deliver
    expect:
      task: Delivered
      others:
        listing/main-1: {variables: {quantity: 1}}

  a cancelled order is not dispatched:
    steps:
      - {signal: Create, data: {items: {main-1: 3}}}
      - signal: Cancel
      - signal: Dispatch
    expect: {path: [Placed, Cancelled]}
