# Start flaky_server.py first: the last task calls it.
key: onboarding
name: Customer onboarding
description: Checks a customer and their documents, waits for them to confirm, and opens an account.
inputSchema:
  required: [customer, email, country, documents, api]
  properties:
    customer: {type: string}
    email: {type: string}
    country: {type: string}
    documents: {type: array, items: {type: string}}
    api: {type: string}
serviceTasks:
  - name: identify
    call: kyc
    input: {customer: "{{ customer }}", country: "{{ country }}"}
    outputs: [risk]
    exclusiveGateway: {name: is acceptable, expression: risk == 'low', onTrue: scan, onFalse: _fail}

  - name: scan
    forEach: {in: documents, as: document, concurrency: 4, collect: scans}
    handler: scanDocument

  - name: confirmation
    waitFor: {signal: emailConfirmed, deadline: 7d, onTimeout: _fail}

  - name: openAccount
    http:
      url: "{{ api }}/accounts"
      json: {customer: "{{ customer }}", email: "{{ email }}"}
    output: account
    retry: {attempts: 5, delay: 200ms, backoff: 2}
