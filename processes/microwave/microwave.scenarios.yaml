# liteproc test microwave
real: true

scenarios:
  it cooks for thirty seconds:
    steps:
      - signal: ButtonPressed
      - wait: 29s
      - expect: {task: Cooking}
      - wait: 1s
      - signal: DoorOpened
      - signal: DoorClosed
    expect:
      path: [Cooking, Cooking Complete, Door Open, Ready to Cook]

  opening the door stops the timer:
    steps:
      - signal: ButtonPressed
      - signal: DoorOpened
      - wait: 1m
      - signal: DoorClosed
    expect:
      path: [Cooking, Cooking Interrupted, Ready to Cook]

  the button does nothing while the door is open:
    steps:
      - signal: DoorOpened
      - signal: ButtonPressed
    expect: {task: Door Open}
