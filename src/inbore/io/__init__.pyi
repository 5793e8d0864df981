from .dicom.export.files import write_dicom
from .nifti.bids import write_series
from .nifti.files import read_mask, read_volume
from .nifti.writing import write_nifti
from .reader import Surveyed, read, read_treatment, survey
from .scan import source_files

__all__ = [
    "Surveyed",
    "read",
    "read_mask",
    "read_treatment",
    "read_volume",
    "source_files",
    "survey",
    "write_dicom",
    "write_nifti",
    "write_series",
]
