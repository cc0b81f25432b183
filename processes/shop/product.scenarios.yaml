# liteproc test product
real: true

scenarios:
  its listings follow its details:
    steps:
      - {signal: Create, data: {name: Teapot}}
      - {signal: Change, to: catalogue/main, data: {product: "1", quantity: 4, price: 1900}}
      - {signal: ChangeDetails, data: {name: Iron teapot}}
      - {signal: ChangeDetails, data: {name: Iron kettle}}
    expect:
      others:
        listing/main-1: {variables: {name: Iron kettle, quantity: 4}}
