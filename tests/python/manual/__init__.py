"""Running the commands that the Markdown pages show."""
