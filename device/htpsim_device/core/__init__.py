"""What every subsystem shares: calls, objects, rules, findings and the clock."""
