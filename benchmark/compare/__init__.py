"""Measures Linnet beside other runtimes. `./dev compare --help` lists the options."""
