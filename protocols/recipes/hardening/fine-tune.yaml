# The paper's fixed pool, made gentle enough for a few hundred pictures and a laptop.
epochs: 3
image_px: 416
batch: 8
nominal_batch: 8
rate: 0.00005
warmup_epochs: 0.2
warmup_bias_rate: 0
close_mosaic: 0
freeze_statistics: true
patching: {probability: 0.6, size: [0.3, 0.8], stray_probability: 0.25}
