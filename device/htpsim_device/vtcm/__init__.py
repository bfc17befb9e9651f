"""VTCM: reservations, the pools in them, and the DMA that fills them."""
