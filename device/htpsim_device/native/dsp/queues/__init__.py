"""dspqueue: rings of packets between a native program and the DSP code of its session."""
