# liteproc test catalogue
key: main
real: true

scenarios:
  stock adds up in one listing, which keeps its first price:
    steps:
      - {signal: Create, to: product/1, data: {name: Teapot}}
      - {signal: Change, data: {product: "1", quantity: 4, price: 1900}}
      - {signal: Change, data: {product: "1", quantity: 2, price: 2500}}
    expect:
      others:
        listing/main-1: {variables: {name: Teapot, quantity: 6, price: 1900}}
