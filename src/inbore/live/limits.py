"""The most that a monitor takes in or holds. docs/live.md states each."""

MESSAGE_BYTES = 256 * 2**20
"""One DICOM object, MRD message or watched file."""
CONNECTIONS = 16
"""To each port at once."""
SILENCE = 3600.0
"""After which a sender is dropped, s."""
BACKLOG = 2000
"""Stored files that wait to be mapped. With more, senders are made to wait."""
UNSORTED_IMAGES = 20_000
"""That belong to no time series yet. Older ones are left to the final files."""
RETURN_BYTES = 64 * 2**20
"""Of maps that wait for an MRD sender to read them. Older ones are skipped."""
REQUEST_BYTES = 1024
"""One request from the page."""
POINTS = 8
CURVE_FRAMES = 600
RECENT_MAP_BYTES = 16 * 2**20
"""The maps from which a new point's curve gets its past."""
