# liteproc signal Deposit --to account/1 --var amount=70
# liteproc signal Transfer --to account/1 --var amount=25 --var to=2
key: account
description: A bank account. It may be overdrawn, and opens by itself when money arrives.

events:
  Create:
    schema:
      properties:
        owner: {type: string}
  ChangeBalance:
    schema:
      required: [amount]
      properties:
        amount: {type: integer, description: Cents. Whole numbers add up exactly.}
  Deposit:
    extends: ChangeBalance
    schema: &positive
      properties:
        amount: {exclusiveMinimum: 0}
  Withdrawal:
    extends: ChangeBalance
    schema: *positive
  Transfer:
    schema:
      required: [amount, to]
      properties:
        amount: {type: integer, exclusiveMinimum: 0}
        to: {type: string, minLength: 1, description: The id of the receiving account.}

states:
  Created:
    event: Create
    from: [_start]
    handler: openAccount
    documentation: The balance is 0.
  Changed:
    event: ChangeBalance
    from: [Created, Changed, Transferred]
    handler: changeBalance
    documentation: Adds a deposit, or takes off a withdrawal.
  Transferred:
    event: Transfer
    from: [Changed]
    handler: transfer
    documentation: Withdraws here, and deposits with the recipient.

indexes: {tags: [owner], metric: balance}
