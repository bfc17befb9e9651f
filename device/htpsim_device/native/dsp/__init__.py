"""The device's side of a DSP process, in which a skel runs."""
