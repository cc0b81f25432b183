# liteproc test listing
key: main-1
real: true

scenarios:
  it waits for its product, and loses no signal meanwhile:
    steps:
      - {signal: Create, data: {catalogue: main, product: "1", price: 1900}}
      - {signal: ChangeQuantity, data: {quantity: 3}}
      - expect: {status: failed, error: there is no product/1}
      - {signal: Create, to: product/1, data: {name: Teapot}}
      - resume: {}
      - {signal: ChangeProductDetails, data: {name: Iron teapot}}
    expect:
      path: [Created, ChangedQuantity, ChangedProductDetails]
      variables: {name: Iron teapot, quantity: 3}

  new details replace those of the product:
    steps:
      - {signal: Create, to: product/1, data: {name: Teapot}}
      - {signal: Create, data: {catalogue: main, product: "1", price: 1900}}
      - {signal: ChangeProductDetails, data: {name: Iron teapot}}
    expect: {variables: {name: Iron teapot, price: 1900}}
