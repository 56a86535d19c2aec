# AdvPatch, clustered once after training. The paper gives no K or weight for this.
based_on: advpatch
slic: {clusters: 4000, spatial_weight: 0.1, when: afterwards}
