"""Which scans make up one treatment, and in what order."""
