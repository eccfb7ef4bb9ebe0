"""Between the engine and the MRML scene: scans in; results, their stored state and overlays out."""
