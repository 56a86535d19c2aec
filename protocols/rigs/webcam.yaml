# A real rig. Copy this file and put in your own monitor and camera.
screen:
  name: HDMI-1            # a wrong name is answered with the list of this computer's monitors
  width_mm: 527           # the lit area, measured with a ruler
  subject_height_m: 1.75
  screen_centre_m: 1.15   # above the subject's feet
camera:
  source: 0               # an index, a device name or a stream URL
  size: [1280, 720]
  fps: 30
  fixed_exposure: false   # true only if you have locked it yourself
