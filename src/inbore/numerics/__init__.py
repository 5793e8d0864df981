"""Numerical building blocks that know nothing of MRI. Volumes are C-ordered (z, y, x)."""
