key: lender
serviceTasks:
  - {name: lend, call: loan}
  - {name: book, handler: work}
