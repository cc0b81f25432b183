# liteproc test order.approval.requested
process: order.approval.requested
input: {id: PO-1, price: 64.5, object_type: lamp}
real: [confirm, decline]

scenarios:
  a cheap order is confirmed:
    expect:
      status: completed
      path: [order, check_price, confirm]
      variables: {approved: true, notice: Order PO-1 is confirmed.}

  a dear order is declined, with the reason:
    input: {price: 100}
    expect:
      path: [order, check_price, decline]
      variables: {notice: "Order PO-1 is declined: the price must be under 100."}

  a busy worker is tried again:
    mocks:
      confirm: [{fails: busy, code: 503}, {returns: {notice: Done.}}]
    expect: {status: completed, variables: {notice: Done.}}
