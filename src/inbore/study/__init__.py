"""One job on every scan under a folder."""
