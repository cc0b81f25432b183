key: kyc
name: Know your customer
description: Rates the risk of a customer. Onboarding calls it, and it also runs alone.
inputSchema:
  required: [customer, country]
  properties:
    customer: {type: string}
    country: {type: string}
serviceTasks:
  - name: screen
    handler: screenCustomer
    outputs: [sanctioned]

  - name: rate
    set:
      risk: "{{ sanctioned or country not in ['GB', 'IE', 'NL'] ? 'high' : 'low' }}"
