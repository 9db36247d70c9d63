"""Statistics, advice, simulation and the HTML page."""
