"""A lab that measures person detectors against adversarial patches in the physical world."""
