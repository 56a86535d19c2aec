# Thys, Van Ranst and Goedemé (2019). They give no number of epochs.
image_px: 416
batch: 8
epochs: 300
start: grey
loss: {target: max_objectness, tv: 2.5, tv_kind: absolute, tv_floor: 0.1, nps: 0.01}
optimiser: {name: amsgrad, rate: 0.03, schedule: plateau, patience: 50}
placement:
  size: 0.2
  rotation_deg: 20
  contrast: [0.8, 1.2]
  brightness: 0.1
  noise: 0.1
  median_px: 7
  sampling: point
