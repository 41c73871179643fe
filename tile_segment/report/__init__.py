"""The HTML report, and the colours that it shares with the other outputs."""
