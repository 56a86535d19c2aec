# labapp's own, and the default: patches learn while the detector does, on collages of people.
minutes: 10
epochs: none
image_px: 512
batch: 2
rate: 0.0025
average: 150
live: {}
