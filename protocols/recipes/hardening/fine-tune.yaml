# A fixed pool, as in the paper, but made for a few hundred pictures and a laptop.
epochs: 3
image_px: 416
batch: 8
nominal_batch: 8
rate: 0.000025
warmup_epochs: 0.2
warmup_bias_rate: 0
close_mosaic: 0
freeze_statistics: true
average: 70
blend: 0.8
anchor: 0.95
patching: {probability: 0.5, size: [0.35, 0.65], stray_probability: 0.25}
