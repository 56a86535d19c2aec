# `strong`, for a monitor on a cut-out: small, high on the torso, inside a dark screen, and seen through a camera.
based_on: strong
start: strong   # from noise, so small a patch settles on a weaker picture
optimiser: {rate: 0.1}
image_px: 640
collage: {distance_m: [2, 9], yaw_deg: 45, pitch_deg: 20}
camera: {blur_px: 0.7, noise: 0.02, exposure: 0.15}
# An ordinary monitor whose white has been matched to the room. --rig replaces this with a rig's own calibration.
response:
  screen_gamma: 2.2
  mixing: [[0.95, 0, 0], [0, 0.95, 0], [0, 0, 0.95]]
  black: [0.01, 0.01, 0.01]
  camera_gamma: 2.2
placement:
  contrast: [0.8, 1.05]   # a panel is dimmer from the side
  size: [0.12, 0.22]
  height: [0.28, 0.45]
  screen_aspect: 1.78
  rotation_deg: 4
  perspective: 0.08
  linear_light: true
