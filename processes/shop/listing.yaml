# liteproc show listing/main-1
key: listing
description: One product in one catalogue, with its price and stock. Catalogues and products signal it.

events:
  Create:
    schema:
      required: [catalogue, product, price]
      properties:
        catalogue: {type: string}
        product: {type: string}
        price: {type: integer, minimum: 0}
  ChangeQuantity:
    schema:
      required: [quantity]
      properties:
        quantity: {type: integer}
  ChangeProductDetails:
    schema:
      required: [name]
      properties:
        name: {type: string}
        description: {type: string}
      additionalProperties: false

states:
  Created:
    event: Create
    from: [_start]
    handler: createListing
    documentation: Copies the product's details. Fails if there is no such product.
  ChangedQuantity:
    event: ChangeQuantity
    from: [Created, ChangedQuantity]
    handler: changeQuantity
  ChangedProductDetails:
    event: ChangeProductDetails
    from: any
    handler: keepDetails
    documentation: From here on, changes of quantity are ignored.

indexes: {tags: [catalogue, product], metric: price}
