"""The CPU's and the DSP's caches, where they can hide one side's writes from the other."""
