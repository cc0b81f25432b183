# liteproc signal Create --to product/1 --var name=Teapot
# liteproc signal ChangeDetails --to product/1 --var "name=Iron teapot"
key: product
description: Something that the shop sells. Its listings follow its details.

events:
  Create:
    schema: &details
      required: [name]
      properties:
        name: {type: string}
        description: {type: string}
      additionalProperties: false
  ChangeDetails:
    schema: *details

states:
  Created:
    event: Create
    from: [_start]
    handler: keepDetails
  Changed:
    event: ChangeDetails
    from: [Created, Changed]
    handler: changeProduct
    documentation: Tells every listing of this product.
