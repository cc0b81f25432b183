# liteproc test basket
key: ada
real: true

scenarios:
  a paid basket becomes an order:
    steps:
      - {signal: Change, data: {listing: main-1, quantity: 1}}
      - {signal: Change, data: {listing: main-1, quantity: 1}}
      - signal: Checkout
      - signal: Payment
    expect:
      task: Paid
      others:
        order/ada: {task: Placed, variables: {items: {main-1: 2}}}

  taking the last item out empties it:
    steps:
      - {signal: Change, data: {listing: main-1, quantity: 1}}
      - {signal: Change, data: {listing: main-1, quantity: -1}}
      - wait: 2d
    expect: {task: Empty, variables: {items: {}}}

  it times out after a day, before or after the checkout:
    steps:
      - {signal: Change, data: {listing: main-1, quantity: 1}}
      - wait: 1d
      - signal: Clear
      - {signal: Change, data: {listing: main-1, quantity: 1}}
      - signal: Checkout
      - wait: 1d
    expect:
      path: [Created, Empty, Changed, TimedOut, Empty, Changed, CheckedOut, TimedOut]
