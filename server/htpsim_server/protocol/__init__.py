"""What the server and its clients both need to know: routes, messages and frames."""
