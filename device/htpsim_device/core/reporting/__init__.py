"""What a device tells its users: rules, findings, the journal and the timeline."""
