based_on: advpatch
loss: {nps: 0}
