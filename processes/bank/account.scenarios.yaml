# liteproc test account --crash-everywhere
real: true

scenarios:
  a transfer opens the other account:
    steps:
      - {signal: Deposit, data: {amount: 70}}
      - {signal: Withdrawal, data: {amount: 5}}
      - {signal: Transfer, data: {amount: 25, to: "2"}}
    expect:
      path: [Created, Changed, Changed, Transferred, Changed]
      variables: {balance: 40}
      others:
        account/2: {variables: {balance: 25}}

  a deposit must be positive:
    steps:
      - {signal: Deposit, data: {amount: -1}, refused: amount}
