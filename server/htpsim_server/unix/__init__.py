"""The Unix socket, which carries calls and also hands over pages."""
