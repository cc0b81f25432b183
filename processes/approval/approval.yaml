# An order is approved if its price is. Try:
#   liteproc run order.approval.requested --vars processes/approval/approval.vars.json
#   liteproc stats order.approval.price.requested --key lamp
app:
  id: approval
  version: '1'
  settings:
    price_limit: 100
  graphs:
    - title: Approve an order, and tell the buyer
      subscribes: order.approval.requested
      publishes: order.approval.responded
      input:
        schema: {$ref: '#/app/graphs/1/input/schema'}
      output:
        schema: {$ref: '#/app/graphs/1/output/schema'}
      activities:
        order:
          type: trigger
          stats:
            id: '{order.input.data.id}'
          job:
            maps:
              id: '{order.output.data.id}'
              price: '{order.output.data.price}'
        check_price:
          title: Have the price approved
          type: await
          topic: order.approval.price.requested
          input:
            maps:
              id: '{order.output.data.id}'
              price: '{order.output.data.price}'
              object_type: '{order.output.data.object_type}'
          job:
            maps:
              approved: '{$self.output.data.approved}'
              approvals:
                price: '{$self.output.data.approved}'
        confirm:
          title: Confirm the order
          type: worker
          topic: order.confirm
          retry:
            '503': [3]
          input:
            maps:
              id: '{order.output.data.id}'
          job:
            maps:
              notice: '{$self.output.data.notice}'
        decline:
          title: Explain the refusal
          type: worker
          topic: order.decline
          input:
            maps:
              id: '{order.output.data.id}'
              reason: '{check_price.output.data.reason}'
          job:
            maps:
              notice: '{$self.output.data.notice}'
      transitions:
        order:
          - to: check_price
        check_price:
          - to: confirm
            conditions:
              match:
                - {expected: true, actual: '{check_price.output.data.approved}'}
          - to: decline
            conditions:
              match:
                - {expected: false, actual: '{check_price.output.data.approved}'}

    - title: Approve a price that is under the limit
      subscribes: order.approval.price.requested
      publishes: order.approval.price.responded
      input:
        schema:
          type: object
          required: [id, price, object_type]
          properties:
            id: {type: string, minLength: 1}
            price: {type: number, minimum: 0}
            object_type: {type: string}
      output:
        schema:
          type: object
          required: [approved]
          properties:
            approved: {type: boolean}
      activities:
        quote:
          type: trigger
          stats:
            key: '{quote.input.data.object_type}'
            measures:
              - {measure: avg, target: '{quote.input.data.price}'}
              - {measure: max, target: '{quote.input.data.price}'}
              - {measure: count, target: '{quote.input.data.object_type}'}
        affordable:
          type: activity
          job:
            maps:
              approved: true
        too_dear:
          type: activity
          job:
            maps:
              approved: false
              reason:
                '@pipe':
                  - ['the price must be under ', '{$app.settings.price_limit}']
                  - ['{@string.concat}']
      transitions:
        quote:
          - to: affordable
            conditions:
              match:
                - expected: true
                  actual:
                    '@pipe':
                      - ['{quote.output.data.price}', '{$app.settings.price_limit}']
                      - ['{@number.lt}']
          - to: too_dear
            conditions:
              match:
                - expected: true
                  actual:
                    '@pipe':
                      - ['{quote.output.data.price}', '{$app.settings.price_limit}']
                      - ['{@number.gte}']
