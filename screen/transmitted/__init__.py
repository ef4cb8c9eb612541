"""Unstained wells in transmitted light: telling them from stained ones, and finding where cells lie."""
