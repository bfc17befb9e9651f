"""The tools that build DSP code to run here: `htpsim cc`, `htpsim idl` and `htpsim sdk`."""
