# liteproc test onboarding
input:
  customer: Ines Varga
  email: ines@example.com
  country: NL
  documents: [passport.jpg, gas-bill.pdf]
  api: https://accounts.example
real: [scan]
mocks:
  kyc/screen: {returns: {sanctioned: false}}
  openAccount:
    - {fails: Service Unavailable, code: 503}
    - returns: {account: {number: 1}}

scenarios:
  an account is opened once the customer confirms:
    steps:
      - expect: {status: waiting, task: confirmation, variables: {risk: low}}
      - wait: 2d
      - signal: emailConfirmed
    expect:
      status: completed
      path: [identify, scan, confirmation, openAccount]
      variables: {account: {number: 1}}

  a week of silence ends it:
    steps:
      - wait: 7d
    expect: {status: failed, task: confirmation, code: timeout}

  a high risk ends it before any document is read:
    mocks:
      identify: {returns: {risk: high}}  # The whole call.
    expect: {status: failed, path: [identify]}

  an unreadable document stops it:
    input: {documents: [passport.jpg, notes.txt]}
    expect: {status: failed, task: scan, code: 415}
