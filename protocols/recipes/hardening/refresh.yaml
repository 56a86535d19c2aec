# labapp's own: new patches are trained against the detector as it learns. It costs about as much as `fine-tune`.
based_on: fine-tune
epochs: 2
rate: 0.00005
blend: 1
refresh: {steps: 150, every: 45, keep: 8}
