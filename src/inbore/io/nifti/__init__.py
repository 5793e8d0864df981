"""NIfTI: single images, and scans with their sidecars."""
