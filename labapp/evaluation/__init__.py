"""Digital measurements: scores of images and videos, and AP with patches on a dataset."""
