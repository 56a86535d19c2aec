# labapp's own: new patches are trained against the detector as it learns. It costs about as much as `fine-tune`.
based_on: fine-tune
epochs: 2
refresh: {steps: 25, every: 10, keep: 16, restart: 4}
