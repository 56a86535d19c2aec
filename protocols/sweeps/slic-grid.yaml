# The 216 runs of "Robust Physical Adversarial Patches Using Dynamically Optimized Clusters".
#   labapp sweep slic-grid --data INRIAPerson/Train --out grid
detectors: [yolov2]
training: spap-1
grid:
  slic.clusters: {from: 500, to: 4000, step: 100}
  slic.spatial_weight: [0.1, 1, 10]
  loss.tv: [0, 2.5]
