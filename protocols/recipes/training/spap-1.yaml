# "Robust Physical Adversarial Patches Using Dynamically Optimized Clusters". Where it is silent this
# follows Thys, but with no median filter, which is wider than a superpixel.
based_on: advpatch
start: random
slic: {clusters: 4000, spatial_weight: 0.1}
loss: {tv: 2.5, tv_kind: root, tv_floor: 0, nps: 0}
placement: {median_px: 1}
