"""The types that requests and replies are built from, and the errors that refuse them."""
