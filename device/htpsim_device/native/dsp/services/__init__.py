"""The device's side of the services that DSP code calls: VTCM, mappings, caches and DMA."""
