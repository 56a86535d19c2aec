# "Higher-Order Adversarial Patches for Real-Time Object Detectors": AdamW on all of COCO, and otherwise
# Ultralytics' defaults. On a small dataset this rate ruins a detector; use `fine-tune` there.
epochs: 100
image_px: 640
batch: 16
rate: 0.01
equal_heads: true
patching: {probability: 0.25, size: [0.75, 0.9]}
