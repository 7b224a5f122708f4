def sensor_nodes(model, diagnostics): return []
