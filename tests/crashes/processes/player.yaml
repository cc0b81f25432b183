key: player
initial: Resting
states:
  Hitting: {event: Ball, from: [Resting, Counted], handler: serve}
  Counted: {event: Count, from: [Hitting], handler: count}
  Resting: {event: Rest, from: [Counted], handler: work}
