"""What runs on the DSP: the built-in kernels, and a user's own."""
