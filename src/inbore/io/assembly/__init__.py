"""Single images, from DICOM, PAR/REC or MRD, into frames and scans."""
