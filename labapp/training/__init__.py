"""Making patches: superpixels, and one training loop that recipes steer."""
