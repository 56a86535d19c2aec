# The default against a detector with an input defence. At `strong`'s rate a patch gets grainy, which local gradient
# smoothing punishes, and the defence then looks far better than it is.
based_on: strong
start: strong
optimiser: {rate: 0.02}
