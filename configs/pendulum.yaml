# Swings up and balances. Random play scores about -1,200.
env:
  name: pendulum
