# For a first look within a minute or two. A coarse patch has little to learn, and small batches give it more steps.
based_on: strong
batch: 1
patch_px: 48
slic: none
most_pictures: 160
optimiser: {rate: 0.1}
