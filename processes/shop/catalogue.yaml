# liteproc signal Change --to catalogue/main --var product=1 --var quantity=4 --var price=1900
key: catalogue
description: A range of products, each with a listing of its own.

events:
  Create:
    schema:
      properties:
        name: {type: string}
      additionalProperties: false
  Change:
    schema:
      required: [product, quantity, price]
      properties:
        product: {type: string}
        quantity: {type: integer, description: 'How many more, or fewer, are in stock.'}
        price: {type: integer, minimum: 0, description: Cents. A listing keeps its first price.}

states:
  Created:
    event: Create
    from: [_start]
    handler: keepDetails
  Changed:
    event: Change
    from: [Created, Changed]
    handler: restock
    documentation: Lists the product if it is new here, and changes its quantity.
