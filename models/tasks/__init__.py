"""The two tasks: what is optimised, and how it is measured."""
