"""Marks and charts, and drawing them in SVG and matplotlib."""
