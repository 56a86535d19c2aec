# "Higher-Order Adversarial Patches for Real-Time Object Detectors", which trains against YOLOv10b.
image_px: 640
batch: 16
epochs: 150
patch_px: 256
start: random
truth: labels
both_heads: true
loss: {target: max_logit, tv: 2, tv_kind: absolute, validity: 1}
optimiser: {name: adamw, rate: 0.01, schedule: steps, patience: 50}
colour_jitter: [0.3, 0.1, 0.1, 0.1]
camera: {autocontrast: 0.5}
placement:
  size: [0.3, 0.6]
  size_of: short_side
  position: random
  rotation_deg: 30
  perspective: 0.5
