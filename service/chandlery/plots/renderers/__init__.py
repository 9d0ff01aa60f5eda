"""The renderers of a `Figure`: Plotly for the screen, and Matplotlib for print."""
