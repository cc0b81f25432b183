# liteproc signal ButtonPressed --to microwave/1
# liteproc signal DoorOpened --to microwave/1
key: microwave
description: An oven with one button, a door and a timer.
initial: Ready to Cook

states:
  Ready to Cook:
    event: DoorClosed
    from: [Door Open, Cooking Interrupted]
  Cooking:
    event: ButtonPressed
    from: [Ready to Cook]
    handler: startTimer
    documentation: Sets the timer to 30 seconds.
  Cooking Interrupted:
    event: DoorOpened
    from: [Cooking]
    handler: stopTimer
    documentation: Cancels the timer.
  Cooking Complete:
    event: TimerTimesOut
    from: [Cooking]
  Door Open:
    event: DoorOpened
    from: [Ready to Cook, Cooking Complete]
