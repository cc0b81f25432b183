app:
  id: shop
  version: '1'
  graphs:
    - subscribes: buy
      publishes: bought
      activities:
        t: {type: trigger, stats: {id: '{t.input.data.id}'}}
        left: {type: worker, topic: report, job: {maps: {left: '{$self.output.data.left}'}}}
        right: {type: worker, topic: work, job: {maps: {right: '{$self.output.data.right}'}}}
        quote:
          type: await
          topic: price
          input: {maps: {after: '{$job.data.left}'}}
          job: {maps: {quote: '{$self.output.data.priced}'}}
        confirmed: {type: activity, job: {maps: {by: '{$self.hook.data.by}'}}}
        nap: {type: activity, sleep: 60}
        tell: {type: emit, topic: told}
      transitions:
        t: [{to: left}, {to: right}]
        left: [{to: quote}]
        right: [{to: confirmed}]
        confirmed: [{to: nap}, {to: tell}]
      hooks:
        confirm: [{to: confirmed}]
    - subscribes: price
      publishes: priced
      activities:
        p: {type: trigger}
        pricing:
          type: worker
          topic: work
          input: {maps: {after: '{p.input.data.after}'}}
          job: {maps: {priced: '{$self.output.data.pricing}'}}
      transitions:
        p: [{to: pricing}]
