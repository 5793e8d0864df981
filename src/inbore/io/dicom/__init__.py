"""DICOM: datasets into images, and series and maps into datasets. pydicom does the parsing."""
