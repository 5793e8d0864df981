"""Plays a scan into a monitor, as a scanner would send it."""
