"""One HTML file, for reading offline, that shows the evidence behind each hit."""
