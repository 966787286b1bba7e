"""Views as lines of text: safe, coloured, and ready for `echo`."""
