"""The bookkeeping of a step: islands, iteration control, ports and commands."""
