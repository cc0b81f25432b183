key: loan
overlap: {key: bank, policy: wait}
serviceTasks:
  - {name: reserve, handler: work}
  - {name: payout, handler: work, onCrash: ask}
  - {name: notify, handler: work}
