"""Person detectors: one adapter for each family, behind one interface."""
