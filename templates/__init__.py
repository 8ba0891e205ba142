"""Jinja templates of everything that mercygen writes. They hold no classifier arithmetic."""
