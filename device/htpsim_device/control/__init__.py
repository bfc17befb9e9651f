"""What a test does to the device as a whole: inspect it, inject faults, restart it."""
