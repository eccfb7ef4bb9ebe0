"""LRSD-PA, the lesion-corrected probabilistic atlas."""
