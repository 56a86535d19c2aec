# `strong`, for a monitor on a cut-out: small, high on the torso, inside a dark screen, and seen through a camera.
based_on: strong
start: strong   # from noise, so small a patch settles on a weaker picture
optimiser: {rate: 0.1}
image_px: 640
collage: {distance_m: [2, 9], yaw_deg: 45, pitch_deg: 20}
camera: {blur_px: 0.7, noise: 0.02, exposure: 0.15}
placement:
  size: [0.12, 0.22]
  height: [0.28, 0.45]
  screen_aspect: 1.78
  rotation_deg: 4
  perspective: 0.08
  linear_light: true
