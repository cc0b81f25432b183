key: account
initial: Open
events:
  Deposit:
    schema: {required: [amount], properties: {amount: {type: integer}}}
states:
  Open: {event: Deposit, from: [Open], handler: deposit}
indexes: {metric: balance}
