"""The SoCs that can be simulated, one TOML file each."""
