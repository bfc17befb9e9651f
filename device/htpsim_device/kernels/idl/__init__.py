"""The interfaces that IDL files declare, and calls to their methods by name."""
