"""Files to `Series`, and back."""

from inbore.io.nifti import read_mask, read_volume, write_nifti, write_series
from inbore.io.reader import read, source_files

__all__ = ["read", "read_mask", "read_volume", "source_files", "write_nifti", "write_series"]
