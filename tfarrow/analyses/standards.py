"""How much times vary between identical runs, and so what it takes to call one changed."""

# The chance of a false alarm that the step's time may use, and so may the ops' times together.
SIGNIFICANCE_LEVEL = 0.02
OVERWHELMING_RATIO = 3  # identical runs do not reach it
# The least standard deviation of logarithms. Runs that happen to agree closely do not prove that there is no noise.
MIN_NOISE = 0.01
RESOLUTION_NS = 1000  # a change of no more than this is within the grain of the recording
