# `strong-rig`, with the loss that counts a box on any part of a person. It is for leaving people wholly unseen.
based_on: strong-rig
loss: {target: unseen}
