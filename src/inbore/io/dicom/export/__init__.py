"""A series as DICOM, laid out as a vendor's scanner would save it."""
