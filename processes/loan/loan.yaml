key: loan
name: Loan request
description: Checks an applicant, asks a person about the doubtful cases, and pays out at most once.
inputSchema:
  required: [applicant, amount, income, account]
  properties:
    applicant: {type: string}
    amount: {type: number}
    income: {type: number, minimum: 0}
    account: {type: string}
serviceTasks:
  - name: validate
    handler: validateRequest
    localVariables: {least: 500, most: 100000}
    outputs: []

  - name: checks
    parallel:
      - {name: background, handler: checkBackground, outputs: [flagged]}
      - {name: credit, handler: checkCredit, outputs: [score]}
    exclusiveGateway:
      name: is creditworthy
      cases:
        - {when: flagged, next: decline}
        - {when: score >= 700 and amount <= 10000, next: reserve}
        - {when: score >= 550, next: approval}
      default: decline

  - name: approval
    userTask:
      prompt: "Lend {{ amount }} to {{ applicant }}, whose score is {{ score }}?"
      assignee: underwriting
      form:
        required: [approved]
        properties: {approved: {type: boolean}, note: {type: string}}
        additionalProperties: false
      deadline: 48h
      onTimeout: expire
    exclusiveGateway: {name: is approved, expression: approved, onTrue: reserve, onFalse: decline}

  - name: reserve
    handler: reserveFunds
    outputs: [reservation]
    compensate: {handler: releaseFunds}

  - name: payout
    handler: payOut
    outputs: [outcome]
    onCrash: ask  # The bank cannot tell a repeat from a second payment, so a person must look.
    onError: [{code: 422, next: _compensate}]
    nextTask: _end

  - name: decline
    set: {outcome: declined}
    nextTask: _end

  - name: expire
    set: {outcome: expired}
