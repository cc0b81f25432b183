# liteproc test kyc
input: {customer: Ines Varga, country: NL}
real: true

scenarios:
  a customer at home is a low risk:
    expect: {status: completed, variables: {risk: low}}

  a sanctioned customer is a high risk:
    input: {customer: Augustus Melmotte}
    expect: {variables: {risk: high}}
