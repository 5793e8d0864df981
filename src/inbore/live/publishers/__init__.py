"""The ways in which a monitor shows its maps."""
