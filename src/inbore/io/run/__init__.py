"""The folder in which a live monitor keeps what it receives."""
