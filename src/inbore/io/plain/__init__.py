"""Plain arrays, which say little of themselves: MATLAB and NumPy files."""
