"""Plots, HTML pages and JUnit files."""
