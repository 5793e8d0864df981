"""The ways in which images reach a monitor."""
