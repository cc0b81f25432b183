# liteproc test loan --crash-everywhere
input: {applicant: Noor Haddad, amount: 20000, income: 48000, account: "00417733"}
real: [validate]
mocks:
  background: {returns: {flagged: false}}
  credit: {returns: {score: 640}}
  reserve: {returns: {reservation: R-1}}
  reserve.compensate: {}
  payout: {returns: {outcome: paid}}

scenarios:
  a small loan on a good score needs no approval:
    input: {amount: 5000}
    mocks:
      credit: {returns: {score: 780}}
    expect:
      path: [validate, checks, background, credit, reserve, payout]
      variables: {outcome: paid}

  a flagged applicant is declined:
    mocks:
      background: {returns: {flagged: true}}
    expect: {status: completed, variables: {outcome: declined}}

  a poor score is declined:
    mocks:
      credit: {returns: {score: 500}}
    expect: {status: completed, variables: {outcome: declined}}

  an approval in the last minute counts:
    steps:
      - wait: 47h59m
      - expect: {status: waiting, task: approval}
      - answer: {approved: true}
    expect: {status: completed, variables: {outcome: paid}}

  an approval after the deadline is refused:
    steps:
      - wait: 48h1m
      - {answer: {approved: true}, refused: deadline}
    expect: {status: completed, variables: {outcome: expired}}

  the underwriter says no:
    steps:
      - answer: {approved: false}
    expect: {variables: {outcome: declined}}

  a closed account releases the funds:
    mocks:
      payout: {fails: the account is closed, code: 422}
    steps:
      - answer: {approved: true}
    expect:
      status: failed
      code: 422
      path: [validate, checks, background, credit, approval, reserve, payout, reserve.compensate]

  a payout without an answer waits for a person:
    mocks:
      payout: {fails: the bank did not answer, code: timeout}
    steps:
      - answer: {approved: true}
      - expect: {status: waiting, task: payout}
      - {resume: {outcome: paid}, settle: done}
    expect: {status: completed, variables: {outcome: paid}}
