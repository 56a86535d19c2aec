# yaml-language-server: $schema=schemas/sweep.json
detectors: [yolov5n]
data: photos
training: {based_on: strong, steps: 600}
grid:
  slic.clusters: [500, 1500, 3600]
  seed: [0, 1]
