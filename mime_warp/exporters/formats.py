"""The extensions of each output, apart from the writers, which are slow to import."""

USD = (".usda", ".usdc", ".usd", ".usdz")
PORTS = (".npz", ".csv", ".mcap")
PICTURES = (".png", ".gif")
CHARTS = (".png", ".svg", ".pdf")
