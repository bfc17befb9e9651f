"""Edits the LLVM IR of DSP code, as clang's front end writes it, before any optimization."""
