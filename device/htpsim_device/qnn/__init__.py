"""QNN on HTP: contexts, registrations, graphs and their execution."""
