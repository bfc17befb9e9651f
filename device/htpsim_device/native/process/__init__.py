"""What the device tracks for each native process: its addresses, fds and domains."""
