"""The objects that a device holds, their table, and the mistakes in their lifetimes."""
