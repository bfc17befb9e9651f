"""Model files as people have them on disk. The SDK and `htpsim check` share this code.

A device never opens a file, so that no client can read a server's disk through it.
"""
