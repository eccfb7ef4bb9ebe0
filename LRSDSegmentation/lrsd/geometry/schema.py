"""The stored names of grids and volumes."""

from lrsd.geometry.volume import Grid, Volume
from lrsd.runtime.schema import Schema, record

VOLUMES: Schema = {Grid: record("Grid", "shape spacing origin direction"), Volume: record("Volume", "array grid")}
