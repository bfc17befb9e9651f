"""DMA copies between buffers, and the checks on copies that are still in flight."""
