"""Thermometry while the scanner runs. It needs the extra `live`."""
