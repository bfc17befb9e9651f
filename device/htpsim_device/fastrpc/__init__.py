"""FastRPC: sessions, their address spaces, mappings and call arguments."""
