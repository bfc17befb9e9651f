"""The policy that decides what fails a build, and the reports of its verdict."""
