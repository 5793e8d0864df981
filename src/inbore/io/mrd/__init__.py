"""MRD (ISMRMRD) images."""
