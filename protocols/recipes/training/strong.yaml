# labapp's own recipe, and the default: superpixels, and a loss for each person.
image_px: 416
batch: 2
epochs: 40
least_steps: 2000
start: random
slic: {clusters: 3600, spatial_weight: 0.1}
loss: {target: each_person, overlap: 0.5}
optimiser: {name: adam, rate: 0.2, schedule: cosine}
collage: {canvas_px: 448, zoom: [0.8, 1.2]}
placement:
  size: [0.18, 0.22]
  rotation_deg: 20
  contrast: [0.8, 1.2]
  brightness: 0.1
  noise: 0.1
  lighting: shared
