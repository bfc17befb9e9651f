"""The service: REST and a Unix socket, as thin transports over simulated devices."""
