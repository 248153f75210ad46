"""Speed and accuracy targets, measured on data that you supply. See docs/speed.md."""
