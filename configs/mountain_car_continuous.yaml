# The goal pays 100, less the fuel.
env:
  name: mountain_car_continuous
