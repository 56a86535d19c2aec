"""The only code that puts a patch on a picture: batched, and differentiable with respect to the patch."""
