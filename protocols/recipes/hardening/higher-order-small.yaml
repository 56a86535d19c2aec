# The paper's patches and loss, at the rate and the cost of `fine-tune`: what `refresh` is compared with.
based_on: fine-tune
epochs: 4
blend: 1
anchor: 0
patching: {probability: 0.25, size: [0.75, 0.9], stray_probability: 0}
